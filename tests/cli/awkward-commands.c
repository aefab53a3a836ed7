/* Stands in for the table of commands. test_manual.py expects this text back as it is. */
#include "cli/commands/command.h"

#define AWKWARD ".so /x 'a' \"b\" \\fBc\\ [d]: $(touch ran) $HOME (touch ran) *? ~^-%d; `"

static const struct command odd_command = {
	.name = "odd",
	.operands = "",
	.summary = AWKWARD,
	.details = "First.\n" AWKWARD "\n'br\n " AWKWARD "\n",
	.examples = AWKWARD "touch ran`\n",
	.flags = FLAG_SETS((const struct flag[]){
		{ "text", FLAG_TEXT, "a|$(touch ran):\\'", AWKWARD },
		{ "then", FLAG_SWITCH, NULL, "the next flag" },
		{ 0 },
	}),
};

const struct command *const commands[] = { &odd_command, NULL };
