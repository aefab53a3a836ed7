/* `ezaf run`. */
#include "cli/commands/command.h"
#include "cli/session/conversation.h"
#include "cli/session/resume.h"

static int run_main(struct options *options)
{
	return options->continues ? resume_recalled(options) : conversation_run(options, NULL);
}

const struct command run_command = {
	.name = "run",
	.operands = "[TASK]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVERYDAY,
	.summary = "Have the agent do a task",
	.details =
		"The model's text goes to stdout, and activity to stderr. On a terminal it is a\n"
		"conversation. Without TASK or a terminal, the task is read from stdin.\n"
		"Exits 0 when done, 1 on failure, 2 for a mistake in the options, and 3 when parked.\n",
	.examples = "ezaf run \"make the tests pass\"\n"
		    "ezaf run --stage --budget-time 20m \"upgrade the logger\"\n",
	.flags =
		FLAG_SETS(task_flags, once_flags, result_flags, json_flags, model_flags, RUN_FLAGS),
	.run = run_main,
};
