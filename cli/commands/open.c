/* `ezaf open`. */
#include "cli/commands/command.h"
#include "proto/lab.h"

const struct command open_command = {
	.name = "open",
	.operands = "LINK",
	.operands_max = 1,
	.group = GROUP_RUN,
	.summary = "Show the task in an ezaf:// link, and run it if you agree",
	.details =
		"The link gives only the task. The run is staged, with your own model and policy.\n",
	.examples = "ezaf open 'ezaf://run?task=fix%20the%20tests'\n",
	.flags = FLAG_SETS(FLAG_TABLE(OPEN_FLAGS), workspace_flags),
	.program = "ezaf-lab",
};
