/* `ezaf status`. */
#include "cli/commands/command.h"

const struct command status_command = {
	.name = "status",
	.operands = "",
	.group = GROUP_SERVE,
	.summary = "Show a service's peers, runs and counters",
	.details = "Exits 1 if its router cannot be reached.\n",
	.examples = "ezaf status --connect ~/.local/state/ezaf/service\n",
	.flags = FLAG_SETS(json_flags, connect_flags),
	.program = "ezaf-supervisor",
};
