#include "cli/command.h"
#include "cli/surfaces/protocols.h"

const struct protocol codex_protocol;
