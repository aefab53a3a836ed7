#include "cli/confined/peer/peer.h"
