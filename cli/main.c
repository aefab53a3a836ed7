/* `ezaf`: finds the command that the first word names. */
#include <signal.h>
#include <unistd.h>

#include "cli/base/signals.h"
#include "cli/commands/help.h"
#include "common/process.h"
#include "common/text.h"
#include "version.h"

/* Frees `text`. */
static int print(struct buf *text, int code)
{
	int r = write_out(code == EXIT_DONE ? STDOUT_FILENO : STDERR_FILENO, text->data, text->len);

	buf_free(text);
	return exit_code_after_output(r < 0 ? EXIT_FAILED : code);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : NULL;
	bool wants_help = streq(name, "help") || streq(name, "--help") || streq(name, "-h");
	struct nearest nearest = { .typed = name };
	struct buf text = { 0 };

	process_init();
	/* If the caller ignores it, no child could be waited for. */
	signal(SIGCHLD, SIG_DFL);
	if (streq(name, "--version")) {
		buf_puts(&text, "ezaf " EZAF_VERSION "\n");
		return print(&text, EXIT_DONE);
	}
	for (const struct command *const *command = commands; name && *command; command++) {
		if (streq((*command)->name, name))
			_exit(exit_code_after_output(command_dispatch(*command, argv)));
		if (wants_help && streq((*command)->name, argv[2])) {
			help_command(*command, &text);
			return print(&text, EXIT_DONE);
		}
		nearest_offer(&nearest, (*command)->name);
	}
	if (!name || wants_help) {
		help_overview(&text);
		return print(&text, name ? EXIT_DONE : EXIT_USAGE);
	}
	log_line("there is no command \"%s\"; the nearest is \"%s\". See `ezaf --help`", name,
		 nearest.word);
	return EXIT_USAGE;
}
