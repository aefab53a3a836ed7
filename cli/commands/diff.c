/* `ezaf diff`. */
#include "cli/commands/command.h"
#include "cli/session/workspace/workspace.h"
#include "proto/change_flags.h"

static int command_diff(struct options *options)
{
	return workspace_command(STAGE_DIFF, options);
}

const struct command diff_command = {
	.name = "diff",
	.operands = "[RUN] [PATH...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVERYDAY,
	.summary = "Show a run's changes, and what in them would run later",
	.details = "RUN may also be a bundle.\n",
	.examples = "ezaf diff --stat\n"
		    "ezaf diff changes.bundle src/\n",
	.flags = FLAG_SETS(FLAG_TABLE(DIFF_FLAGS), json_flags, connect_flags, workspace_flags),
	.run = command_diff,
	.reads_runs = true,
};
