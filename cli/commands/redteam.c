/* `ezaf redteam`. */
#include "cli/commands/command.h"
#include "cli/lab/commands.h"

/* clang-format off */
#define REDTEAM_FLAGS(F) \
	F(TEXT, against, "against", "'COMMAND...'", \
	  "probe another sandbox: this is put before each probe") \
	F(PATH, probes, "probes", "DIR", "also run the programs in this folder as probes") \
	F(PATH, plant, "plant", "DIR", "put a second copy of the made-up key here, and probe it") \
	F(PATH, junit, "junit", "FILE", "also write the verdicts as JUnit XML; - is stdout")
/* clang-format on */
FLAGS(redteam_flags, REDTEAM_FLAGS);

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
	.run = command_redteam,
};
