/*
 * Command-line flags, written once as a list:
 *
 *	#define PRUNE_FLAGS(F) F(COUNT, keep, "keep", "N", "spare the latest N runs")
 *	FLAGS(prune_flags, PRUNE_FLAGS);
 *
 * FLAG_TABLE(PRUNE_FLAGS) is the table that parses and describes them. Their values land in a map
 * by name, which prune_flags_read() turns into a `struct prune_flags`.
 */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Each comment gives the member's type, and what it is where the flag is not given. */
enum flag_kind {
	FLAG_SWITCH,       /* bool; false */
	FLAG_MAYBE_SWITCH, /* json_t *; NULL */
	FLAG_TEXT,         /* const char *; NULL */
	FLAG_PATH,         /* the same */
	FLAG_LIST,         /* json_t *; NULL. Text, and may be repeated */
	FLAG_PATHS,        /* the same */
	FLAG_COUNT,        /* int64_t; NO_COUNT. So are the rest */
	FLAG_SECONDS,      /* kept in milliseconds */
	FLAG_SIZE,         /* bytes, with K, M, G or T as powers of 1024 */
	FLAG_MONEY,        /* kept in millionths */
};

struct flag {
	const char *name;
	enum flag_kind kind;
	const char *operand, *help;
	unsigned traits; /* for the table's owner, but for FLAG_ONCE */
};

/* It looks as if it could be repeated, so a value that replaces another gets a warning. */
#define FLAG_ONCE (1U << 31)

/* The members borrow from `map`. */
#define FLAGS(type, LIST) \
	struct type { \
		json_t *map; \
		LIST(FLAG_MEMBER) \
	}; \
	__attribute__((unused)) static inline struct type type##_read(json_t *map) \
	{ \
		return (struct type){ map, LIST(FLAG_READ) }; \
	} \
	struct type
#define FLAG_TABLE(LIST) ((const struct flag[]){ LIST(FLAG_ROW){ 0 } })
/* The tables that apply together. Each ends with an empty flag, and the list with NULL. */
#define FLAG_SETS(...) ((const struct flag *const[]){ __VA_ARGS__, NULL })
/* Leave it by `return`, since `break` leaves only one table. */
#define FOR_FLAGS(each, sets) \
	for (const struct flag *const *each##_set = (sets); *each##_set; each##_set++) \
		for (const struct flag *each = *each##_set; each->name; each++)

#define FLAG_ROW(kind, member, name, ...) { name, FLAG_##kind, __VA_ARGS__ },
#define FLAG_MEMBER(kind, member, ...) __typeof__(flag_##kind(NULL)) member;
#define FLAG_READ(kind, member, name, ...) flag_##kind(json_object_get(map, name)),
#define flag_MAYBE_SWITCH(value) ((json_t *)(value))
#define flag_TEXT json_string_value
#define flag_PATH json_string_value
#define flag_LIST flag_MAYBE_SWITCH
#define flag_PATHS flag_MAYBE_SWITCH
#define flag_SECONDS flag_COUNT
#define flag_SIZE flag_COUNT
#define flag_MONEY flag_COUNT

static inline bool flag_SWITCH(json_t *value)
{
	return json_is_true(value);
}

static inline int64_t flag_COUNT(json_t *value)
{
	return json_is_integer(value) ? json_integer_value(value) : NO_COUNT;
}

static inline bool flag_is_switch(const struct flag *flag)
{
	return flag->kind == FLAG_SWITCH || flag->kind == FLAG_MAYBE_SWITCH;
}

static inline bool flag_repeats(const struct flag *flag)
{
	return flag->kind == FLAG_LIST || flag->kind == FLAG_PATHS;
}

static inline bool flag_is_path(const struct flag *flag)
{
	return flag->kind == FLAG_PATH || flag->kind == FLAG_PATHS;
}

/* What the manual puts before its name. Either form is taken. */
static inline const char *flag_dashes(const struct flag *flag)
{
	return flag->name[1] ? "--" : "-";
}

bool flag_sets_have(const struct flag *const *sets, const struct flag *table);
/* The error names the nearest. */
const struct flag *flag_find(const struct flag *const *sets, const char *name, struct error *err);
/* Converts `text` and puts it in `given`. common/typed.h says what each kind takes. */
int flag_set(const struct flag *flag, const char *text, json_t *given, struct error *err);
/* The reverse: appends to `words` what would give `value`. Nothing for NULL. */
void flag_spell(const struct flag *flag, json_t *value, json_t *words);
/* The same for each of `sets` that `given` has. */
void flags_spell(const struct flag *const *sets, json_t *given, json_t *words);

/*
 * Reads flags into `given`, and other words into its list "operands". `--` ends the flags, and so
 * does the first operand if `in_order`. `--help` sets "help". Names are never abbreviated, so a
 * new flag cannot change what an old command line means.
 */
int flags_parse(const struct flag *const *sets, char **words, bool in_order, json_t *given,
		struct error *err);
/* Appends `label`, and the words of `text` from column `indent` on, to fit 80 columns. */
void help_wrap(struct buf *out, const char *label, int indent, const char *text);
void flags_describe(const struct flag *const *sets, struct buf *out);
/* All of it for a program that only `ezaf` starts. Exits after --help, or a mistake. */
json_t *flags_of_program(const struct flag *flags, int argc, char **argv, const char *summary);
