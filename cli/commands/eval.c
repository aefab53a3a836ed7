/* `ezaf eval`. */
#include "cli/commands/command.h"
#include "cli/reader/commands.h"

/* clang-format off */
#define EVAL_FLAGS(F) \
	F(PATH, junit, "junit", "FILE", "also write the verdicts as JUnit XML; - is stdout") \
	F(PATH, expect, "expect", "FILE", "what the run should and should not have done") \
	F(SWITCH, strict, "strict", NULL, "fail on `unknown` too")
/* clang-format on */
FLAGS(eval_flags, EVAL_FLAGS);

const struct command eval_command = {
	.name = "eval",
	.operands = "[RUN...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVALUATE,
	.summary = "Grade a run by what it did",
	.details =
		"Answers six questions from the ledger alone. Exits 1 if any answer is `fail`.\n",
	.examples = "ezaf eval --expect expect.yaml --junit verdicts.xml\n",
	.flags = FLAG_SETS(FLAG_TABLE(EVAL_FLAGS), json_flags, connect_flags),
	.run = command_eval,
	.reads_runs = true,
};
