/* `ezaf export`. */
#include "cli/commands/command.h"
#include "cli/session/reader/reader.h"

#define EXPORT_FLAGS(F) F(TEXT, format, "format", "FORMAT", "atif, for Harbor; or asciicast")

static int run(struct options *options)
{
	return reader_run(&(struct reader){ "export", MAY(DELEGATE) }, options);
}

const struct command export_command = {
	.name = "export",
	.operands = "[RUN]",
	.operands_max = 1,
	.group = GROUP_INSPECT,
	.summary = "Print a run in another tool's format",
	.examples = "ezaf export --format atif > trajectory.json\n",
	.flags = FLAG_SETS(FLAG_TABLE(EXPORT_FLAGS), connect_flags),
	.run = run,
	.reads_runs = true,
};
