/* Completion for zsh. zshcompsys(1) has the forms that _describe and _arguments take. */
#include "deploy/manual/manual.h"

static const char *const operand_specs[] = {
	[OFFER_NO_VALUE] = "",
	[OFFER_FILE] = "'*:file:_files'",
	[OFFER_PROGRAM] = "'(-)1:program:_command_names -e' '*::argument:_normal'",
};

static const char *const actions[] = {
	[OFFER_TEXT] = " ",
	[OFFER_FILE] = "_files",
	[OFFER_FOLDER] = "_files -/",
};

static void list_flag(struct buf *out, const struct flag *flag)
{
	enum offer offer = offer_for_flag(flag);
	autobuf struct buf spec = { 0 };

	buf_printf(&spec, "%s%s", flag_repeats(flag) ? "*" : "", flag_dashes(flag));
	escape(&spec, flag->name, "\\[]:");
	buf_puts(&spec, offer == OFFER_NO_VALUE ? "[" : "=[");
	escape(&spec, flag->help, "\\[]:");
	buf_puts(&spec, "]");
	if (offer != OFFER_NO_VALUE) {
		buf_puts(&spec, ":");
		escape(&spec, flag->operand, "\\:");
		if (offer == OFFER_CHOICE) {
			autofree char *choices = offer_choices(flag);

			buf_printf(&spec, ":(%s)", choices);
		} else {
			buf_printf(&spec, ":%s", actions[offer]);
		}
	}
	buf_puts(out, "\t\t");
	quote(out, "%s", spec.data);
	buf_puts(out, " \\\n");
}

void complete_zsh(struct buf *out)
{
	buf_puts(out, "#compdef ezaf\n# " GENERATED "\n\nlocal -a names=(\n");
	FOR_COMMANDS(command) {
		autobuf struct buf summary = { 0 };

		escape(&summary, command->summary, "\\");
		buf_puts(out, "\t");
		quote(out, "%s:%s", command->name, buf_str(&summary));
		buf_puts(out, "\n");
	}
	buf_puts(out, ")\n"
		      "if [[ $CURRENT == 2 && $PREFIX == -* ]]; then\n"
		      "	_arguments '--help[list the commands]' '--version[print the version]'\n"
		      "	return\n"
		      "elif [[ $CURRENT == 2 || $CURRENT == 3 && $words[2] == help ]]; then\n"
		      "	_describe command names\n"
		      "	return\n"
		      "fi\n\n"
		      "shift words\n(( CURRENT-- ))\ncase $words[1] in\n");
	FOR_COMMANDS(command) {
		quote(out, "%s", command->name);
		buf_puts(out, ")\n\t_arguments -S \\\n");
		FOR_FLAGS(flag, command->flags)
			list_flag(out, flag);
		list_flag(out, &help_flag);
		buf_printf(out, "\t\t%s ;;\n", operand_specs[offer_for_operands(command)]);
	}
	buf_puts(out, "esac\n");
}
