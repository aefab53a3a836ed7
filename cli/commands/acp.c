/* `ezaf acp`. */
#include "cli/surfaces/acp/acp.h"
#include "cli/commands/command.h"

const struct command acp_command = {
	.name = "acp",
	.operands = "",
	.group = GROUP_RUN,
	.summary = "Be the agent of an editor that speaks the Agent Client Protocol",
	.details = "Each of the editor's sessions is a run, in the folder that the editor names.\n",
	.examples = "ezaf acp --key-file ~/.config/ezaf/key --model anthropic/MODEL\n",
	.flags = FLAG_SETS(model_flags, RUN_FLAGS),
	.run = acp_run,
};
