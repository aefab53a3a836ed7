#include "cli/commands/help.h"

void help_overview(struct buf *out)
{
	buf_puts(out,
		 "EZAF runs coding agents so that generated code cannot reach the model's key or a "
		 "network.\n\nUsage: ezaf COMMAND [OPTION...]\n\n");
	for (const struct command *const *command = commands; *command; command++)
		buf_printf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	buf_puts(
		out,
		"\n`ezaf COMMAND --help` lists its options, and `ezaf --version` prints the version.\n");
}

void help_command(const struct command *command, struct buf *out)
{
	buf_printf(out, "Usage: ezaf %s [OPTION...] %s\n\n%s.\n%s\n", command->name,
		   command->operands, command->summary, command->details ?: "");
	flags_describe(command->flags, out);
	if (flag_sets_have(command->flags, jail_flags))
		buf_puts(
			out,
			"\nOptions for the model, the policy and the jail can also be set in ~/.config/ezaf/config.yaml.\n");
}
