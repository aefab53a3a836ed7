/* `ezaf batch`. */
#include "cli/commands/command.h"
#include "proto/lab.h"

const struct command batch_command = {
	.name = "batch",
	.operands = "TASKS",
	.operands_max = 1,
	.group = GROUP_EVALUATE,
	.summary = "Run many tasks, each in its own jail, and grade them",
	.details =
		"TASKS is YAML or JSON Lines. Run it again to pick up where it stopped.\n"
		"Exits 1 if any attempt did not pass, and 2 for a mistake in TASKS or the options.\n",
	.examples = "ezaf batch tasks.yaml -j 8 --repeats 3\n",
	.flags = FLAG_SETS(FLAG_TABLE(BATCH_FLAGS), json_flags, model_flags, policy_flags,
			   connect_flags, jail_flags),
	.program = "ezaf-lab",
};
