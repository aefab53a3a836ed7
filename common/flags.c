#include "common/flags.h"

#include <ctype.h>
#include <unistd.h>

#include "common/io.h"
#include "common/text.h"

#define HELP_WIDTH 79
#define HELP_COLUMN 27

static json_t *to_switch(const char *text)
{
	if (strcasecmp(text, "true") == 0)
		return json_true();
	return strcasecmp(text, "false") == 0 ? json_false() : NULL;
}

static json_t *to_count(const char *text)
{
	uint64_t number;

	return parse_uint(text, INT32_MAX, &number) ? val_int(number) : NULL;
}

/* A plain decimal number, whatever the locale. Returns what follows it, or NULL. */
static const char *read_decimal(const char *text, double *number)
{
	double scale = 1;

	if (!isdigit((uint8_t)*text))
		return NULL;
	for (*number = 0; isdigit((uint8_t)*text); text++)
		*number = *number * 10 + (*text - '0');
	if (*text == '.')
		for (text++; isdigit((uint8_t)*text); text++)
			*number += (*text - '0') * (scale /= 10);
	return text + strspn(text, " ");
}

static json_t *scaled(double number, double factor)
{
	number = number * factor + 0.5;
	return number >= 1 && number < 0x1p53 ? val_int(number) : NULL;
}

static json_t *to_milliseconds(const char *text)
{
	static const struct {
		const char *unit;
		double ms;
	} units[] = { { "", 1e3 },   { "ms", 1 },     { "s", 1e3 },
		      { "m", 60e3 }, { "h", 3600e3 }, { "d", 86400e3 } };
	double number;
	const char *unit = read_decimal(text, &number);

	FOR_EACH(known, units)
		if (unit && streq(unit, known->unit))
			return scaled(number, known->ms);
	return NULL;
}

static json_t *to_bytes(const char *text)
{
	static const char prefixes[] = "KMGT";
	double number;
	const char *unit = read_decimal(text, &number);
	const char *prefix = unit && *unit ? strchr(prefixes, toupper((uint8_t)*unit)) : NULL;

	if (!unit)
		return NULL;
	if (prefix)
		unit += 1 + (unit[1] == 'i');
	if (*unit && !streq(unit, "B"))
		return NULL;
	return scaled(number, prefix ? (double)(KiB << 10 * (prefix - prefixes)) : 1);
}

static json_t *to_millionths(const char *text)
{
	double number;
	const char *rest = read_decimal(text + (*text == '$'), &number);

	if (!rest || *rest)
		return NULL;
	return number > 0 ? scaled(number, 1e6) : val_int(0);
}

static const struct {
	json_t *(*convert)(const char *text);
	const char *description;
} kinds[] = {
	[FLAG_SWITCH] = { to_switch, "true or false" },
	[FLAG_MAYBE_SWITCH] = { to_switch, "true or false" },
	[FLAG_TEXT] = { val_str },
	[FLAG_PATH] = { val_str },
	[FLAG_LIST] = { val_str },
	[FLAG_PATHS] = { val_str },
	[FLAG_COUNT] = { to_count, "a whole number" },
	[FLAG_SECONDS] = { to_milliseconds, "a time above zero, such as 30, 1.5s or 10m" },
	[FLAG_SIZE] = { to_bytes, "a size above zero, such as 512M or 4G" },
	[FLAG_MONEY] = { to_millionths, "a sum such as 5 or 0.25" },
};

bool flag_sets_have(const struct flag *const *sets, const struct flag *table)
{
	while (*sets && *sets != table)
		sets++;
	return *sets;
}

const struct flag *flag_find(const struct flag *const *sets, const char *name, struct error *err)
{
	struct nearest nearest = { .typed = name };

	FOR_FLAGS(flag, sets)
		if (streq(flag->name, name))
			return flag;
	FOR_FLAGS(flag, sets)
		nearest_offer(&nearest, flag->name);
	error_set(err, "there is no option \"%.64s\"; the nearest is \"%s\"", name,
		  nearest.word ?: "help");
	return NULL;
}

int flag_set(const struct flag *flag, const char *text, json_t *given, struct error *err)
{
	json_t *value = kinds[flag->kind].convert(text);

	if (!value)
		return fail(err, -EINVAL, "\"%s\" takes %s, not \"%.64s\"", flag->name,
			    kinds[flag->kind].description, text);
	if (!flag_repeats(flag)) {
		map_put(given, flag->name, value);
		return 0;
	}
	if (!json_object_get(given, flag->name))
		map_put(given, flag->name, json_array());
	list_add(json_object_get(given, flag->name), value);
	return 0;
}

void flag_spell(const struct flag *flag, json_t *value, json_t *words)
{
	FOR_ITEMS(item, value)
		flag_spell(flag, item, words);
	if (json_is_string(value))
		list_add(words, val_printf("--%s=%s", flag->name, json_string_value(value)));
	if (json_is_integer(value))
		list_add(words, val_printf("--%s=%lld%s", flag->name, json_integer_value(value),
					   flag->kind == FLAG_SECONDS ? "ms" : ""));
	if (json_is_true(value))
		list_add(words, val_printf("--%s", flag->name));
}

void flags_spell(const struct flag *const *sets, json_t *given, json_t *words)
{
	FOR_FLAGS(flag, sets)
		flag_spell(flag, json_object_get(given, flag->name), words);
}

/* Returns how many words the flag at `words` took. */
static int take_flag(const struct flag *const *sets, char **words, json_t *given, struct error *err)
{
	const char *start = words[0] + strspn(words[0], "-"), *equals = strchrnul(start, '=');
	autofree char *name = xstrndup(start, (size_t)(equals - start));
	const struct flag *flag = flag_find(sets, name, err);

	if (!flag)
		return -EINVAL;
	if (*equals || flag_is_switch(flag)) {
		try(flag_set(flag, *equals ? equals + 1 : "true", given, err));
		return 1;
	}
	if (!words[1])
		return fail(err, -EINVAL, "--%s needs a value: %s", name, flag->operand);
	try(flag_set(flag, words[1], given, err));
	return 2;
}

int flags_parse(const struct flag *const *sets, char **words, bool in_order, json_t *given,
		struct error *err)
{
	json_t *operands = json_array();

	map_put(given, "operands", operands);
	for (bool ended = false; *words;) {
		const char *word = *words;

		if (ended || word[0] != '-' || word[1] == '\0') {
			list_add(operands, val_str(word));
			ended |= in_order;
		} else if (streq(word, "--")) {
			ended = true;
		} else if (streq(word, "--help") || streq(word, "-h")) {
			map_put(given, "help", json_true());
		} else {
			words += try(take_flag(sets, words, given, err)) - 1;
		}
		words++;
	}
	return 0;
}

void help_wrap(struct buf *out, const char *label, int indent, const char *text)
{
	int column = (int)strlen(label);

	buf_puts(out, label);
	for (bool first = true; *(text += strspn(text, " \n")); first = false) {
		int len = (int)strcspn(text, " \n"), at = first ? indent : column + 1;

		if (first ? column && column >= indent : at + len > HELP_WIDTH) {
			buf_puts(out, "\n");
			column = 0;
			at = indent;
		}
		buf_printf(out, "%*s%.*s", at - column, "", len, text);
		column = at + len;
		text += len;
	}
	buf_puts(out, "\n");
}

void flags_describe(const struct flag *const *sets, struct buf *out)
{
	FOR_FLAGS(flag, sets) {
		autofree char *form =
			xasprintf("  %s%s %s", flag_dashes(flag), flag->name, flag->operand ?: "");

		help_wrap(out, form, HELP_COLUMN, flag->help);
	}
}

json_t *flags_of_program(const struct flag *flags, int argc, char **argv, const char *summary)
{
	autobuf struct buf help = { 0 };
	json_t *given = json_object();
	struct error err;

	if (argc > 0 && flags_parse(FLAG_SETS(flags), argv + 1, false, given, &err) < 0) {
		log_line("%s", err.text);
		_exit(2);
	}
	bool asked = get_bool(given, "help");
	if (!asked && argc > 1 && json_array_size(json_object_get(given, "operands")) == 0)
		return given;

	buf_printf(&help, "Usage: %s OPTION...\n%s `ezaf` starts it.\n\n",
		   program_invocation_short_name, summary);
	flags_describe(FLAG_SETS(flags), &help);
	write_all(asked ? STDOUT_FILENO : STDERR_FILENO, help.data, help.len);
	_exit(asked ? 0 : 2);
}
