/* `ezaf wrap`. */
#include "cli/surfaces/wrap/wrap.h"
#include "cli/commands/command.h"
#include "cli/config/wrap_options.h"

const struct command wrap_command = {
	.name = "wrap",
	.operands = "-- CLI [ARG...]",
	.operands_max = ANY_OPERANDS,
	.group = GROUP_EVERYDAY,
	.summary = "Run Claude Code, Codex, Gemini CLI, opencode or a script, without the key",
	.details =
		"The CLI runs in a jail, and reaches its vendor through a gateway. Exits with its code,\n"
		"or 125 if EZAF itself failed.\n",
	.examples = "ezaf wrap -- claude\n"
		    "ezaf wrap --stage -- codex exec \"fix the build\"\n",
	.flags = FLAG_SETS(wrap_flags, result_flags, model_flags, RUN_FLAGS),
	.run = wrap_run,
	.complete = wrap_complete_options,
	.runs_program = true,
};
