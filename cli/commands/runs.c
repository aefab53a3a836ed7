/* `ezaf runs`. */
#include "cli/commands/command.h"
#include "cli/reader/commands.h"

/* clang-format off */
#define RUNS_FLAGS(F) \
	F(SWITCH, all, "all", NULL, "every run, and not only the latest 20")
/* clang-format on */
FLAGS(runs_flags, RUNS_FLAGS);

const struct command runs_command = {
	.name = "runs",
	.operands = "",
	.group = GROUP_INSPECT,
	.summary = "List your runs",
	.details =
		"The latest comes first. With --workspace, only the runs in that folder are listed.\n",
	.examples = "ezaf runs --workspace .\n",
	.flags = FLAG_SETS(FLAG_TABLE(RUNS_FLAGS), json_flags, connect_flags, workspace_flags),
	.run = command_runs,
	.reads_runs = true,
};
