#include "cli/command.h"
#include "cli/surfaces/protocols.h"

int command_wrap(json_t *options)
{
	return EXIT_USAGE;
}
int command_export(json_t *options)
{
	return EXIT_USAGE;
}
