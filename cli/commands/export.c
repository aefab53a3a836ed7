/* `ezaf export`. */
#include "cli/commands/command.h"
#include "cli/reader/commands.h"

/* clang-format off */
#define EXPORT_FLAGS(F) \
	F(TEXT, format, "format", "FORMAT", "atif, for Harbor; or asciicast")
/* clang-format on */
FLAGS(export_flags, EXPORT_FLAGS);

const struct command export_command = {
	.name = "export",
	.operands = "[RUN]",
	.operands_max = 1,
	.group = GROUP_INSPECT,
	.summary = "Print a run in another tool's format",
	.examples = "ezaf export --format atif > trajectory.json\n",
	.flags = FLAG_SETS(FLAG_TABLE(EXPORT_FLAGS), connect_flags),
	.run = command_export,
	.reads_runs = true,
};
