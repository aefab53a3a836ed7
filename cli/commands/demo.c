/* `ezaf demo`. */
#include "cli/commands/command.h"

const struct command demo_command = {
	.name = "demo",
	.operands = "",
	.group = GROUP_SET_UP,
	.summary = "Watch a scripted model fix a test, and fail to find the key",
	.details = "It needs no key and no network, and changes none of your files.\n",
	.examples = "ezaf demo\n",
	.flags = FLAG_SETS(json_flags, ledger_flags, jail_flags),
	.program = "ezaf-lab",
};
