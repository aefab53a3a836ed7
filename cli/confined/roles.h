#include "cli/confined/peer/roles.h"
