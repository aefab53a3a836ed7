/* `ezaf resume`. */
#include "cli/session/resume.h"
#include "cli/commands/command.h"

const struct command resume_command = {
	.name = "resume",
	.operands = "[RUN] [MESSAGE]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_CONTINUE,
	.summary = "Go on with a run that was parked, killed or finished",
	.details =
		"The model, workspace and policy are the run's own, unless flags give others. A command\n"
		"that was cut off is not run again; the model is told that its outcome is unknown.\n",
	.examples = "ezaf resume\n"
		    "ezaf resume 20270102-1015 \"now add a test\"\n",
	.flags = FLAG_SETS(result_flags, once_flags, json_flags, model_flags, RUN_FLAGS),
	.run = resume_recalled,
	.goes_on = GOES_ON_LATEST,
};
