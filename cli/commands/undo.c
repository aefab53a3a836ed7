/* `ezaf undo`. */
#include "cli/commands/command.h"
#include "cli/session/workspace/workspace.h"
#include "proto/change_flags.h"

static int command_undo(struct options *options)
{
	return workspace_command(STAGE_UNDO, options);
}

const struct command undo_command = {
	.name = "undo",
	.operands = "[RUN] [PATH...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVERYDAY,
	.summary = "Take a run's changes back, and keep your own",
	.details = "It changes nothing if you have since changed a file that the run changed.\n",
	.examples = "ezaf undo\n"
		    "ezaf undo --to 2 src/ ':!src/keep.c'\n",
	.flags = FLAG_SETS(FLAG_TABLE(UNDO_FLAGS), connect_flags, workspace_flags),
	.run = command_undo,
};
