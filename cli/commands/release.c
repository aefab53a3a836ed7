/* `ezaf release`. */
#include "cli/commands/command.h"
#include "cli/config/release_flags.h"
#include "cli/session/workspace/workspace.h"

static int command_release(struct options *options)
{
	return workspace_command(release_flags_read(options->map).check ? STAGE_CHECK
				 : options->bundle                      ? STAGE_BUNDLE
									: STAGE_RELEASE,
				 options);
}

const struct command release_command = {
	.name = "release",
	.operands = "[RUN] [PATH...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVERYDAY,
	.summary = "Apply a staged run's changes to the workspace",
	.details =
		"RUN may also be a bundle. With --bundle, they are written to that file instead.\n",
	.examples = "ezaf release\n"
		    "ezaf release --branch proposal\n"
		    "ezaf release src/ ':!src/generated'\n",
	.flags = FLAG_SETS(FLAG_TABLE(RELEASE_FLAGS), json_flags, connect_flags, workspace_flags),
	.run = command_release,
	.reads_runs = true,
};
