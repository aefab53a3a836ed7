#include "cli/surfaces/gateway/lenient.h"

#include <errno.h>

#include "proto/bounds.h"

#define ESCAPE_LEN strlen("\\ud83d")

/* `digits` are those that may follow the d. */
static bool is_surrogate(const char *at, const char *digits)
{
	return (after_prefix(at, "\\ud") || after_prefix(at, "\\uD")) &&
	       strspn(at + 3, digits) > 0 && strnlen(at, ESCAPE_LEN) == ESCAPE_LEN;
}

/* These return how much they took. */
static size_t mend_escape(const char *at, struct buf *out)
{
	bool high = is_surrogate(at, "89abAB");
	bool paired = high && is_surrogate(at + ESCAPE_LEN, "cdefCDEF");
	size_t len = paired ? 2 * ESCAPE_LEN : strnlen(at, 2);

	if (!paired && (high || is_surrogate(at, "cdefCDEF"))) {
		buf_puts(out, "\\ufffd");
		return ESCAPE_LEN;
	}
	buf_add(out, at, len);
	return len;
}

static size_t mend_number(const char *at, struct buf *out)
{
	size_t len = strspn(at, "0123456789+-.eE");
	char *end;

	errno = 0;
	strtoll(at, &end, 10);
	bool too_big = errno == ERANGE && end == at + len;
	buf_add(out, at, len);
	buf_puts(out, too_big ? ".0" : "");
	return len;
}

json_t *lenient_parse(const struct buf *text, json_error_t *problem)
{
	json_t *value = json_loadb(buf_str(text), text->len, JSON_ALLOW_NUL, problem);
	autobuf struct buf mended = { 0 };
	bool quoted = false;

	if (value || strlen(buf_str(text)) != text->len)
		return value;
	for (const char *at = buf_str(text); *at;) {
		quoted ^= *at == '"';
		if (*at == '\\')
			at += mend_escape(at, &mended);
		else if (!quoted && strchr("-0123456789", *at))
			at += mend_number(at, &mended);
		else
			buf_add(&mended, at++, 1);
	}
	return json_loadb(buf_str(&mended), mended.len, JSON_ALLOW_NUL, problem);
}

bool has_too_many_values(const char *text)
{
	size_t commas = 0, opened = 0;
	bool quoted = false;

	for (const char *at = text; *(at += strcspn(at, quoted ? "\"\\" : "\",[{")); at++) {
		quoted ^= *at == '"';
		commas += *at == ',';
		opened += *at == '[' || *at == '{';
		at += *at == '\\' && at[1];
	}
	return MAX(commas, opened) > VALUES_MAX;
}
