#include "common/typed.h"

#include <ctype.h>
#include <unistd.h>

static bool is_one_of(const char *text, size_t len, const char *const *words)
{
	for (; *words; words++)
		if (strlen(*words) == len && strncasecmp(text, *words, len) == 0)
			return true;
	return false;
}

json_t *typed_switch(const char *text)
{
	static const char *const yes[] = { "true", "yes", "on", NULL };
	static const char *const no[] = { "false", "no", "off", NULL };

	if (is_one_of(text, strlen(text), yes))
		return json_true();
	return is_one_of(text, strlen(text), no) ? json_false() : NULL;
}

json_t *typed_count(const char *text)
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

/* In milliseconds, or 0. A capital M may be meant as months. */
static double time_unit(const char *text, size_t len)
{
	static const struct {
		const char *names[6];
		double ms;
	} units[] = {
		{ { "ms" }, 1 },
		{ { "s", "sec", "secs", "second", "seconds" }, 1e3 },
		{ { "m", "min", "mins", "minute", "minutes" }, 60e3 },
		{ { "h", "hr", "hrs", "hour", "hours" }, 3600e3 },
		{ { "d", "day", "days" }, 86400e3 },
		{ { "w", "week", "weeks" }, 604800e3 },
	};

	FOR_EACH(unit, units)
		if (is_one_of(text, len, unit->names) && !(len == 1 && *text == 'M'))
			return unit->ms;
	return 0;
}

json_t *typed_milliseconds(const char *text)
{
	double number, total = 0, larger = 0x1p53;
	const char *unit = read_decimal(text, &number);

	if (unit && !*unit)
		return scaled(number, 1e3);
	while (*text) {
		if (!(unit = read_decimal(text, &number)))
			return NULL;

		size_t len = strcspn(unit, " 0123456789");
		double ms = time_unit(unit, len);
		if (ms == 0 || ms >= larger)
			return NULL;
		total += number * ms;
		larger = ms;
		text = unit + len + strspn(unit + len, " ");
	}
	return scaled(total, 1);
}

json_t *typed_bytes(const char *text)
{
	static const char prefixes[] = "KMGT";
	double number;
	const char *unit = read_decimal(text, &number);
	const char *prefix = unit && *unit ? strchr(prefixes, toupper((uint8_t)*unit)) : NULL;

	if (!unit)
		return NULL;
	if (prefix)
		unit += 1 + (tolower((uint8_t)unit[1]) == 'i');
	if (*unit && strcasecmp(unit, "B") != 0)
		return NULL;
	return scaled(number, prefix ? (double)(KiB << 10 * (prefix - prefixes)) : 1);
}

json_t *typed_millionths(const char *text)
{
	double number;
	const char *rest = read_decimal(text + (*text == '$'), &number);

	if (!rest || *rest)
		return NULL;
	return number > 0 ? scaled(number, 1e6) : val_int(0);
}

#define CURLY "has curly quotes; type straight ones"
#define DASH "has a long dash; type - or --"
#define INVISIBLE "has a no-break space or an invisible one in it; type a plain space, or none"
#define SEVERAL "is one pattern. For several, put them in [brackets], with commas between"

enum where {
	ANYWHERE,
	AT_START,
	AT_WORD, /* at the start of a word, and not by itself. Elsewhere, names do have these */
};

static const struct slip {
	const char *mark;
	enum where where;
	const char *complaint;
} slips[] = {
	{ "\u201c", AT_WORD, CURLY },
	{ "\u201d", AT_WORD, CURLY },
	{ "\u201e", AT_WORD, CURLY },
	{ "\u2018", AT_WORD, CURLY },
	{ "\u2019", AT_WORD, CURLY },
	{ "\u201a", AT_WORD, CURLY },
	{ "\u00ab", AT_START, CURLY },
	{ "\u00bb", AT_START, CURLY },
	{ "\u2013", AT_WORD, DASH },
	{ "\u2014", AT_WORD, DASH },
	{ "\u00a0", ANYWHERE, INVISIBLE },
	{ "\u202f", ANYWHERE, INVISIBLE },
	{ "\u3000", AT_START, INVISIBLE },
	{ "\u200b", ANYWHERE, INVISIBLE },
	{ "\u2060", ANYWHERE, INVISIBLE },
	{ "\ufeff", ANYWHERE, INVISIBLE },
	{ "\n", ANYWHERE, SEVERAL },
	{ "*, ", ANYWHERE, SEVERAL },
	{ "-", AT_START, "starts with -. In a list, put a space after each -" },
	{ "^", AT_START, "is no regular expression, but a shell pattern; leave out the ^" },
	{ "!", AT_START, "cannot be negated with !. Write \\! for that character" },
};

static bool has_slip(const char *pattern, const struct slip *slip)
{
	for (const char *at = pattern; (at = strstr(at, slip->mark)); at++)
		if (at == pattern || slip->where == ANYWHERE ||
		    (slip->where == AT_WORD && at[-1] == ' ' && at[strlen(slip->mark)] != ' '))
			return true;
	return false;
}

/* As in {a,b} and {1..3}. */
static bool has_alternatives(const char *pattern)
{
	size_t depth = 0;
	bool several = false;

	for (const char *c = pattern; *c; c++) {
		if (*c == '\\' && c[1])
			c++;
		else if (*c == '{')
			depth++;
		else if (depth > 0 && (*c == ',' || after_prefix(c, "..")))
			several = true;
		else if (depth > 0 && *c == '}' && (depth--, several))
			return true;
	}
	return false;
}

int typed_pattern_check(const char *pattern, struct error *err)
{
	if (!*pattern)
		return fail(err, -EINVAL, "a pattern cannot be empty");
	FOR_EACH(slip, slips)
		if (has_slip(pattern, slip))
			return fail(err, -EINVAL, "\"%.64s\" %s", pattern, slip->complaint);
	if (has_alternatives(pattern))
		return fail(err, -EINVAL,
			    "\"%.64s\" has {a,b}, which is not expanded. Give a pattern for each, "
			    "or write \\{ for a brace",
			    pattern);
	return 0;
}

int typed_path_check(const char *path, struct error *err)
{
	autofree char *first = xstrndup(path, strcspn(path, " "));
	bool several = strchr(path, ',') || (strchr(path, ' ') && strpbrk(basename(first), ".*"));

	try(typed_pattern_check(path, err));
	if (path[0] == '$')
		return fail(err, -EINVAL, "variables are not expanded. Use ~/ for your home");
	if (several && access(path, F_OK) < 0)
		return fail(
			err, -EINVAL,
			"\"%.64s\" is one path. For several, put them in [brackets], with commas "
			"between. For a comma or a space in a name, write ?",
			path);
	return 0;
}
