#include "cli/command.h"
#include "cli/surfaces/protocols.h"

const struct protocol vendor_protocol;
