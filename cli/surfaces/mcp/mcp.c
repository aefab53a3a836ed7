#include "cli/command.h"
#include "cli/surfaces/protocols.h"

const struct protocol mcp_protocol;

int command_mcp(json_t *options)
{
	return EXIT_USAGE;
}
