/* Completion for fish. See its complete(1). */
#include "deploy/manual/manual.h"

static const char script[] =
	"function __ezaf_wants_command\n"
	"    set -l words (commandline -opc)\n"
	"    contains -- \"$words[2..]\" $argv\n"
	"end\n"
	"\n"
	"function __ezaf_in\n"
	"    set -l words (commandline -opc)\n"
	"    test \"$words[2]\" = $argv[1]\n"
	"end\n"
	"\n"
	"function __ezaf_wants_program\n"
	"    set -l words (commandline -opc)\n"
	"    __ezaf_in $argv[1]; and test \"$words[-1]\" = --\n"
	"end\n"
	"\n"
	"complete -c ezaf -n '__ezaf_wants_command \"\"' -l help -d 'list the commands'\n"
	"complete -c ezaf -n '__ezaf_wants_command \"\"' -l version -d 'print the version'\n";

static const char *const values[] = {
	[OFFER_NO_VALUE] = "",
	[OFFER_TEXT] = " -x",
	[OFFER_FILE] = " -r -F",
	[OFFER_FOLDER] = " -x -a '(__fish_complete_directories)'",
};

/* Appends an option of `complete`, with its value as one word. */
static void option(struct buf *out, const char *name, const char *value)
{
	buf_printf(out, " %s '", name);
	escape(out, value, "\\'");
	buf_puts(out, "'");
}

/* fish evaluates the condition. A command's name is safe there, being part of a name in C. */
static void begin(struct buf *out, const char *condition, const struct command *command)
{
	buf_printf(out, "\ncomplete -c ezaf -n '%s %s'", condition, command->name);
}

static void list_flag(struct buf *out, const struct command *command, const struct flag *flag)
{
	enum offer offer = offer_for_flag(flag);

	begin(out, "__ezaf_in", command);
	option(out, flag->name[1] ? "-l" : "-o", flag->name);
	if (offer == OFFER_CHOICE) {
		autofree char *choices = offer_choices(flag);

		option(out, "-x -a", choices);
	} else {
		buf_puts(out, values[offer]);
	}
	option(out, "-d", flag->help);
}

void complete_fish(struct buf *out)
{
	buf_printf(out, "# " GENERATED "\n\n%s", script);
	FOR_COMMANDS(command) {
		buf_puts(out, "\ncomplete -c ezaf -n '__ezaf_wants_command \"\" help' -f");
		option(out, "-a", command->name);
		option(out, "-d", command->summary);
		FOR_FLAGS(flag, command->flags)
			list_flag(out, command, flag);
		list_flag(out, command, &help_flag);

		if (offer_for_operands(command) == OFFER_NO_VALUE) {
			begin(out, "__ezaf_in", command);
			buf_puts(out, " -f");
		} else if (offer_for_operands(command) == OFFER_PROGRAM) {
			begin(out, "__ezaf_wants_program", command);
			buf_puts(out, " -f -a '(__fish_complete_command)'");
		}
		buf_puts(out, "\n");
	}
}
