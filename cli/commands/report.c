/* `ezaf report`. */
#include "cli/commands/command.h"
#include "cli/reader/commands.h"

/* clang-format off */
#define REPORT_FLAGS(F) \
	F(PATH, expect, "expect", "FILE", "what the run should and should not have done") \
	F(PATH, output, "output", "FILE", \
	  "where to write it (default: stdout, or on a terminal a new file here)")
/* clang-format on */
FLAGS(report_flags, REPORT_FLAGS);

const struct command report_command = {
	.name = "report",
	.operands = "[RUN...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_INSPECT,
	.summary = "Write one HTML page about a run, or about many",
	.details = "The page needs no network. RUN may also be a batch's folder.\n",
	.examples = "ezaf report --output run.html\n"
		    "ezaf report ezaf-batch\n",
	.flags = FLAG_SETS(FLAG_TABLE(REPORT_FLAGS), connect_flags),
	.run = command_report,
	.reads_runs = true,
};
