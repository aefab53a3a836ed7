#include "cli/command.h"

int command_report(json_t *options)
{
	return EXIT_USAGE;
}
