/* `ezaf replay`. */
#include "cli/commands/command.h"
#include "cli/reader/commands.h"

const struct command replay_command = {
	.name = "replay",
	.operands = "[RUN]",
	.operands_max = 1,
	.group = GROUP_INSPECT,
	.summary = "Show a run again as it was shown",
	.details = "It runs nothing, and needs no key.\n",
	.examples = "ezaf replay 20270102-1015\n",
	.flags = FLAG_SETS(json_flags, connect_flags),
	.run = command_replay,
	.reads_runs = true,
};
