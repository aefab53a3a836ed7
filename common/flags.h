/* Command-line flags as a table that ends with an empty one. Their values land in a map by name. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

enum flag_kind {
	FLAG_SWITCH,
	FLAG_TEXT,
	FLAG_LIST, /* text, and may be repeated */
	FLAG_COUNT,
	FLAG_SECONDS, /* kept in milliseconds */
	FLAG_SIZE,    /* bytes, with K, M, G or T as powers of 1024 */
	FLAG_MONEY,   /* kept in millionths */
};

struct flag {
	const char *name;
	enum flag_kind kind;
	const char *operand, *help;
	unsigned groups; /* for a table that several commands share; 0 is all */
};

/* The flag of that name in one of `groups`. The error names the nearest. */
const struct flag *flag_find(const struct flag *flags, unsigned groups, const char *name,
			     struct error *err);
/* Converts `text` and puts it in `given`. A switch takes "true" or "false". */
int flag_set(const struct flag *flag, const char *text, json_t *given, struct error *err);

/* The reverse: appends to `words` what would give `value`. Nothing for NULL. */
void flag_spell(const struct flag *flag, json_t *value, json_t *words);

/*
 * Reads flags into `given`, and other words into its list "operands". `--` ends the flags, and so
 * does the first operand if `in_order`. `--help` sets "help". Names are never abbreviated, so a
 * new flag cannot change what an old command line means.
 */
int flags_parse(const struct flag *flags, unsigned groups, char **words, bool in_order,
		json_t *given, struct error *err);
void flags_describe(const struct flag *flags, unsigned groups, struct buf *out);

/* All of it for a program that only `ezaf` starts. Exits after --help, or a mistake. */
json_t *flags_of_program(const struct flag *flags, int argc, char **argv, const char *summary);
