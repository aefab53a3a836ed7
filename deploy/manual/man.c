/* The man pages, in the macros of man(7). */
#include <ctype.h>

#include "deploy/manual/manual.h"
#include "version.h"

/* What roff would obey, or would set as a glyph that a shell does not take. See groff_char(7). */
static const char *const spelled[UINT8_MAX + 1] = {
	['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
	['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
};

/* Appends `text`, which starts at the start of a line or in the middle of one. */
static void put(struct buf *out, const char *text, bool backticks_embolden)
{
	for (bool bold = false; *text; text++) {
		/* It would start a request. */
		if (*text == '.' && out->data[out->len - 1] == '\n')
			buf_puts(out, "\\&");
		if (*text == '`' && backticks_embolden && (bold || strchr(text + 1, '`')))
			buf_puts(out, (bold = !bold) ? "\\fB" : "\\fR");
		else if (spelled[(uint8_t)*text])
			buf_puts(out, spelled[(uint8_t)*text]);
		else
			buf_add(out, text, 1);
	}
}

/* These put trusted roff around text. */
static void literal(struct buf *out, const char *before, const char *text, const char *after)
{
	buf_puts(out, before);
	put(out, text, false);
	buf_puts(out, after);
}

static void prose(struct buf *out, const char *before, const char *text, const char *after)
{
	buf_puts(out, before);
	put(out, text, true);
	buf_puts(out, after);
}

static void begin(struct buf *out, const char *name, const char *summary)
{
	autofree char *title = xstrdup(name);

	for (char *at = title; *at; at++)
		*at = (char)toupper((uint8_t)*at);
	literal(out, ".TH ", title, " 1 \"\" \"ezaf " EZAF_VERSION "\" \"EZAF manual\"\n");
	/* A flag is not to be broken across lines. */
	buf_puts(out, ".nr HY 0\n.nh\n.ds AD l\n.ad l\n");
	literal(out, ".SH NAME\n", name, " \\- ");
	literal(out, "", summary, "\n");
}

static void end(struct buf *out, const char *related)
{
	buf_printf(out, ".SH SEE ALSO\n%s", related);
	literal(out, "The guide and the reference are in \\fI", "/usr/share/doc/ezaf",
		"\\fR, or in the source's \\fIdocs\\fR folder.\n");
}

static void describe_flag(struct buf *out, const struct flag *flag)
{
	literal(out, ".TP\n\\fB", flag_dashes(flag), "");
	literal(out, "", flag->name, "\\fR");
	if (flag->operand)
		literal(out, " \\fI", flag->operand, "\\fR");
	prose(out, "\n", flag->help, flag_repeats(flag) ? "; may be repeated\n" : "\n");
}

void man_overview(struct buf *out)
{
	begin(out, "ezaf", "run coding agents away from the key and the network");
	buf_puts(out, ".SH SYNOPSIS\n\\fBezaf\\fR COMMAND [OPTION...]\n.br\n"
		      "\\fBezaf\\fR [COMMAND] \\fB\\-\\-help\\fR\n.br\n"
		      "\\fBezaf \\-\\-version\\fR\n");
	prose(out, ".SH DESCRIPTION\n", HELP_PURPOSE, "\n.SH COMMANDS\n");
	for (enum command_group group = 0; group < GROUP_COUNT; group++) {
		literal(out, ".SS ", help_groups[group], "\n");
		FOR_COMMANDS(command) {
			if (command->group != group)
				continue;
			literal(out, ".TP\n\\fBezaf\\-", command->name, "\\fR(1)\n");
			prose(out, "", command->summary, "\n");
		}
	}

	buf_puts(out, ".SH EXAMPLES\n.EX\n");
	FOR_COMMANDS(command)
		if (command->group == GROUP_EVERYDAY)
			literal(out, "", command->examples, "");
	prose(out, ".EE\n.SH FILES\n", HELP_CONFIG, "\n");
	end(out, "");
}

void man_command(const struct command *command, struct buf *out)
{
	autofree char *name = xasprintf("ezaf-%s", command->name);
	const char *details = command->details;

	begin(out, name, command->summary);
	literal(out, ".SH SYNOPSIS\n\\fBezaf ", command->name, "\\fR [OPTION...]");
	literal(out, *command->operands ? " " : "", command->operands, "\n");

	prose(out, ".SH DESCRIPTION\n", command->summary, details ? ".\n.PP\n" : ".\n");
	for (char *part; (part = help_next_part(&details)); free(part))
		if (*part == ' ')
			literal(out, ".EX\n", part, "\n.EE\n");
		else
			prose(out, "", part, "\n");

	buf_puts(out, ".SH OPTIONS\n");
	FOR_FLAGS(flag, command->flags)
		describe_flag(out, flag);
	describe_flag(out, &help_flag);
	if (flag_sets_have(command->flags, jail_flags))
		prose(out, ".PP\n", HELP_CONFIG, "\n");

	literal(out, ".SH EXAMPLES\n.EX\n", command->examples, ".EE\n");
	end(out, "\\fBezaf\\fR(1).\n");
}
