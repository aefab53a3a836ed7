/* `ezaf batch`. */
#include "cli/commands/command.h"
#include "cli/lab/commands.h"

/* clang-format off */
#define BATCH_FLAGS(F) \
	F(COUNT, jobs, "jobs", "N", "how many attempts run at once (default: 1)") \
	F(COUNT, j, "j", "N", "the same, as in -j 4") \
	F(PATH, out, "out", "DIR", "the folder for the results (default: ezaf-batch)") \
	F(COUNT, repeats, "repeats", "N", "attempts at each task (default: the task's own, or 1)") \
	F(LIST, task, "task", "PATTERN", "only the tasks with such a name") \
	F(TEXT, shard, "shard", "I/N", "only this part of the attempts; I counts from 0") \
	F(SWITCH, retry, "retry", NULL, \
	  "also make again the attempts whose run did not end as done") \
	F(SWITCH, keep_stages, "keep-stages", NULL, \
	  "keep each attempt's stage, for `ezaf release`") \
	F(PATH, script, "script", "FILE", \
	  "play these replies in place of a model; it needs no key") \
	F(PATH, junit, "junit", "FILE", "also write the verdicts as JUnit XML; - is stdout") \
	F(SWITCH, strict, "strict", NULL, "fail on `unknown` too")
/* clang-format on */
FLAGS(batch_flags, BATCH_FLAGS);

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
	.run = command_batch,
};
