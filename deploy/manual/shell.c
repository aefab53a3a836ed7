/* What the three shells' completion has in common. */
#include <stdarg.h>

#include "deploy/manual/manual.h"

static bool is_choice(const char *operand)
{
	return strchr(operand, '|') && !operand[strspn(operand, "abcdefghijklmnopqrstuvwxyz-|")];
}

enum offer offer_for_flag(const struct flag *flag)
{
	if (flag_is_switch(flag))
		return OFFER_NO_VALUE;
	if (flag_is_path(flag))
		return streq(flag->operand, "DIR") ? OFFER_FOLDER : OFFER_FILE;
	return is_choice(flag->operand) ? OFFER_CHOICE : OFFER_TEXT;
}

/* A file, since wherever a command takes a RUN it takes a ledger's path too. */
enum offer offer_for_operands(const struct command *command)
{
	if (command->runs_program)
		return OFFER_PROGRAM;
	return command->operands_max ? OFFER_FILE : OFFER_NO_VALUE;
}

char *offer_choices(const struct flag *flag)
{
	char *words = xstrdup(flag->operand);

	for (char *bar = words; (bar = strchr(bar, '|'));)
		*bar = ' ';
	return words;
}

void escape(struct buf *out, const char *text, const char *special)
{
	for (; *text; text++)
		buf_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

void quote(struct buf *out, const char *format, ...)
{
	autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		die("out of memory");
	va_end(args);

	buf_puts(out, "'");
	for (const char *at = text; *at; at++)
		if (*at == '\'')
			buf_puts(out, "'\\''");
		else
			buf_add(out, at, 1);
	buf_puts(out, "'");
}
