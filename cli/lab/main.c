/*
 * ezaf-lab carries out `ezaf batch`, `ezaf redteam` and `ezaf demo` by running other commands of
 * `ezaf`, as any user could. It has the user's authority. It has no channel to a router, and reads
 * no vendor's key.
 */
#include <unistd.h>

#include "cli/base/signals.h"
#include "cli/lab/commands.h"
#include "common/process.h"
#include "proto/memfd_value.h"

/* clang-format off */
#define LAB_FLAGS(F) \
	F(TEXT, command, "command", "NAME", "batch, redteam or demo") \
	F(COUNT, options_fd, "options-fd", "N", "a file with that command's options")
/* clang-format on */
FLAGS(lab_flags, LAB_FLAGS);

static const struct command {
	const char *name;
	int (*main)(struct options *options);
} commands[] = {
	{ "batch", batch_main },
	{ "redteam", redteam_main },
	{ "demo", demo_main },
};

static const struct command *find_command(const char *name)
{
	FOR_EACH(command, commands)
		if (streq(command->name, name))
			return command;
	die("this program is started by `ezaf batch`, `ezaf redteam` and `ezaf demo`");
}

int main(int argc, char **argv)
{
	static struct options options;
	json_t *given = NULL;
	struct error err;

	process_init();
	struct lab_flags flags = lab_flags_read(flags_of_program(
		FLAG_TABLE(LAB_FLAGS), argc, argv, "Runs a batch, the red team or the demo."));
	const struct command *command = find_command(flags.command);

	if (memfd_value_read((int)flags.options_fd, &given, &err) < 0)
		die("bad --options-fd: %s", err.text);
	options = options_read(given);
	/* Its messages are those of the command that the user typed. */
	program_invocation_short_name = xstrdup("ezaf");

	int code = command->main(&options);
	if (check_stdout(&err) < 0) {
		log_line("%s", err.text);
		code = code ?: EXIT_FAILED;
	}
	_exit(code);
}
