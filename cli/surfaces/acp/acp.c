#include "cli/command.h"
#include "cli/surfaces/protocols.h"

int command_acp(json_t *options)
{
	return EXIT_USAGE;
}
