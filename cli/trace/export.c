/* `ezaf export`: a run in another tool's format. */
#include "cli/command.h"

int command_export(json_t *options)
{
	return EXIT_USAGE;
}
