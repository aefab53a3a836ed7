/* Writes the man pages and the completion scripts. The build runs it, and it is not installed. */
#pragma once

#include "cli/commands/help.h"

#define GENERATED "Completion for ezaf(1). deploy/manual in its source writes this file."

#define FOR_COMMANDS(each) \
	for (const struct command *const *each##_at = commands, *each; (each = *each##_at); \
	     each##_at++)

void man_overview(struct buf *out);
void man_command(const struct command *command, struct buf *out);

void complete_bash(struct buf *out);
void complete_zsh(struct buf *out);
void complete_fish(struct buf *out);

/* What a shell may offer as a flag's value, or as a command's operand. */
enum offer {
	OFFER_NO_VALUE, /* it takes none */
	OFFER_TEXT,     /* it takes one that cannot be guessed */
	OFFER_FILE,
	OFFER_FOLDER,
	OFFER_CHOICE,  /* the words of an operand such as deny|park */
	OFFER_PROGRAM, /* and then that program's own words */
};

enum offer offer_for_flag(const struct flag *flag);
enum offer offer_for_operands(const struct command *command);
/* The words of an OFFER_CHOICE, with spaces between. They hold nothing that needs quotes. */
char *offer_choices(const struct flag *flag);

/* Every command takes it, and no table has it. */
extern const struct flag help_flag;

/* Appends `text`, with a backslash before each of `special`. */
void escape(struct buf *out, const char *text, const char *special);
/* Appends one word of bash or zsh. */
void quote(struct buf *out, const char *format, ...) PRINTF(2);
