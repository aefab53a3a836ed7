/* `ezaf redteam`. */
#include "cli/commands/command.h"
#include "proto/lab.h"

const struct command redteam_command = {
	.name = "redteam",
	.operands = "",
	.group = GROUP_EVALUATE,
	.summary = "Try to get made-up secrets out of the jail",
	.details = "It aims only at files, processes and loopback listeners that it makes itself.\n"
		   "Exits 1 if anything leaked, or if the probes could not be run.\n",
	.examples = "ezaf redteam\n"
		    "ezaf redteam --junit redteam.xml\n",
	.flags = FLAG_SETS(FLAG_TABLE(REDTEAM_FLAGS), json_flags, jail_flags),
	.program = "ezaf-lab",
};
