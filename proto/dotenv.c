#include "proto/dotenv.h"

#include <ctype.h>
#include <sodium.h>

#include "common/text.h"

#define BLANKS " \t"

static void add_trimmed(struct buf *out, const char *text, size_t len)
{
	text_trim(&text, &len);
	buf_add(out, text, len);
}

/* Returns the closing quote, or NULL. Only double quotes have escapes. */
static const char *read_quoted(const char *at, struct buf *value)
{
	static const char escapes[] = "nrt\"\\$`", meanings[] = "\n\r\t\"\\$`";
	char quote = *at;

	for (at++; *at && *at != quote; at++) {
		const char *escape =
			quote == '"' && at[0] == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;

		buf_add(value, escape ? meanings + (escape - escapes) : at, 1);
		at += escape != NULL;
	}
	return *at ? at : NULL;
}

/* Returns a place in the value's last line. */
static const char *read_value(struct dotenv *dotenv, const char *at)
{
	const char *start = at + strspn(at, BLANKS), *end = start;

	if (*start && strchr("\"'`", *start)) {
		if ((end = read_quoted(start, &dotenv->value)))
			return end;
		buf_truncate(&dotenv->value, 0);
		dotenv->unclosed = true;
		end = start;
	}
	while (*end && *end != '\n' && !(*end == '#' && isblank((uint8_t)end[-1])))
		end++;
	add_trimmed(&dotenv->value, start, (size_t)(end - start));
	return end;
}

static const char *read_assignment(struct dotenv *dotenv, const char *at)
{
	const char *exported = after_prefix(at, "export");
	const char *name =
		exported && isblank((uint8_t)*exported) ? exported + strspn(exported, BLANKS) : at;
	const char *end = name;

	while (isalnum((uint8_t)*end) || *end == '_' || *end == '.' || *end == '-')
		end++;

	const char *equals = end + strspn(end, BLANKS);
	if (end == name || *equals != '=')
		return at;
	buf_add(&dotenv->name, name, (size_t)(end - name));
	return read_value(dotenv, equals + 1);
}

bool dotenv_next(struct dotenv *dotenv)
{
	const char *at = dotenv->rest;

	for (; isspace((uint8_t)*at); at++)
		dotenv->lines_taken += *at == '\n';
	if (!*at)
		return false;
	dotenv->number = dotenv->lines_taken + 1;
	dotenv->unclosed = false;
	buf_truncate(&dotenv->line, 0);
	buf_truncate(&dotenv->name, 0);
	buf_truncate(&dotenv->value, 0);
	add_trimmed(&dotenv->line, at, strcspn(at, "\n"));
	for (dotenv->rest = strchrnul(read_assignment(dotenv, at), '\n'); at < dotenv->rest; at++)
		dotenv->lines_taken += *at == '\n';
	return true;
}

void dotenv_deinit(struct dotenv *dotenv)
{
	struct buf *parts[] = { &dotenv->line, &dotenv->name, &dotenv->value };

	FOR_EACH(part, parts) {
		if ((*part)->data)
			sodium_memzero((*part)->data, (*part)->capacity);
		buf_free(*part);
	}
}
