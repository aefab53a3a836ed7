/* `ezaf runs`. */
#include "cli/ledger/runs.h"
#include "cli/commands/command.h"
#include "cli/session/reader/reader.h"

#define RUNS_FLAGS(F) F(SWITCH, all, "all", NULL, "every run, and not only the latest 20")

static int run(struct options *options)
{
	autofree char *real = options->workspace ? xrealpath(options->workspace) : NULL;

	options_set(options, workspace, val_str(real ?: options->workspace));
	options_set(options, operands, runs_list());
	return reader_run(&(struct reader){ "runs" }, options);
}

const struct command runs_command = {
	.name = "runs",
	.operands = "",
	.group = GROUP_INSPECT,
	.summary = "List your runs",
	.details =
		"The latest comes first. With --workspace, only the runs in that folder are listed.\n",
	.examples = "ezaf runs --workspace .\n",
	.flags = FLAG_SETS(FLAG_TABLE(RUNS_FLAGS), json_flags, connect_flags, workspace_flags),
	.run = run,
	.reads_runs = true,
};
