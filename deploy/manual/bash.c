/* Completion for bash. It does not need the bash-completion package, except to be found. */
#include "deploy/manual/manual.h"

/* It avoids `compgen -W`, which would expand the words. */
static const char script[] =
	"# _ezaf_offer PREFIX WORD...\n"
	"_ezaf_offer() {\n"
	"	local each\n"
	"	for each in \"${@:2}\"; do\n"
	"		if [[ $each == \"$1\"* ]]; then COMPREPLY+=(\"$each\"); fi\n"
	"	done\n"
	"}\n"
	"\n"
	"_ezaf() {\n"
	"	local word=$2 previous=$3 offer=none names choices\n"
	"	local -A flags\n"
	"	COMPREPLY=()\n"
	"	_ezaf_look_up \"${COMP_WORDS[1]}\"\n"
	"	# bash makes three words of --flag=value.\n"
	"	if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi\n"
	"\n"
	"	if ((COMP_CWORD == 1)); then\n"
	"		_ezaf_offer \"$word\" \"${names[@]}\" --help --version\n"
	"		return\n"
	"	elif [[ $COMP_CWORD == 2 && $previous == help ]]; then\n"
	"		_ezaf_offer \"$word\" \"${names[@]}\"\n"
	"		return\n"
	"	elif [[ \" ${COMP_WORDS[*]:2:COMP_CWORD-2} \" == *' -- '* ]]; then\n"
	"		: # No flag follows that.\n"
	"	elif [[ $previous == -* && ${flags[$previous]:-none} != none ]]; then\n"
	"		offer=${flags[$previous]}\n"
	"	elif [[ $word == -* ]]; then\n"
	"		_ezaf_offer \"$word\" \"${!flags[@]}\"\n"
	"		return\n"
	"	fi\n"
	"\n"
	"	case $offer in\n"
	"	file) compopt -o default ;;\n"
	"	folder) compopt -o dirnames ;;\n"
	"	program)\n"
	"		compopt -o default\n"
	"		if [[ $previous == -- && $word != */* ]]; then\n"
	"			mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
	"		fi\n"
	"		;;\n"
	"	choice\\ *)\n"
	"		read -ra choices <<<\"${offer#* }\"\n"
	"		_ezaf_offer \"$word\" \"${choices[@]}\"\n"
	"		;;\n"
	"	esac\n"
	"}\n"
	"\n"
	"complete -F _ezaf ezaf\n";

static const char *const offers[] = {
	[OFFER_NO_VALUE] = "none", [OFFER_TEXT] = "text",     [OFFER_FILE] = "file",
	[OFFER_FOLDER] = "folder", [OFFER_CHOICE] = "choice", [OFFER_PROGRAM] = "program",
};

static void list_flag(struct buf *out, const struct flag *flag)
{
	enum offer offer = offer_for_flag(flag);
	autofree char *choices = offer == OFFER_CHOICE ? offer_choices(flag) : NULL;

	buf_puts(out, "\t\t\t[");
	quote(out, "%s%s", flag_dashes(flag), flag->name);
	buf_puts(out, "]=");
	quote(out, "%s%s%s", offers[offer], choices ? " " : "", choices ?: "");
	buf_puts(out, "\n");
}

void complete_bash(struct buf *out)
{
	buf_puts(out, "# shellcheck shell=bash\n"
		      "# " GENERATED "\n\n"
		      "# Sets the caller's `names`, and for a command its `flags` and `offer`.\n"
		      "_ezaf_look_up() {\n\tnames=(\n");
	FOR_COMMANDS(command) {
		buf_puts(out, "\t\t");
		quote(out, "%s", command->name);
		buf_puts(out, "\n");
	}
	buf_puts(out, "\t)\n\tcase $1 in\n");
	FOR_COMMANDS(command) {
		buf_puts(out, "\t");
		quote(out, "%s", command->name);
		buf_printf(out, ")\n\t\toffer='%s' flags=(\n", offers[offer_for_operands(command)]);
		FOR_FLAGS(flag, command->flags)
			list_flag(out, flag);
		list_flag(out, &help_flag);
		buf_puts(out, "\t\t) ;;\n");
	}
	buf_printf(out, "\tesac\n}\n\n%s", script);
}
