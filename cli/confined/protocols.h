#include "cli/confined/server/protocols.h"
