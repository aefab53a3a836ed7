#include "cli/command.h"
#include "cli/surfaces/protocols.h"

const struct protocol hook_protocol;

int command_hook(json_t *options)
{
	return EXIT_USAGE;
}
