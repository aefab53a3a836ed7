#include "proto/redactor.h"

#include <sodium.h>

#define NEEDLES_MAX 1024
/* Encoders wrap their lines, so a form may be broken by an LF or a CRLF. */
#define LINE_BREAK_MAX 2

struct needle {
	char *label, *encoding;
	size_t length;
	char prefix[FINGERPRINT_PREFIX];
	uint8_t salt[FINGERPRINT_SALT], hash[FINGERPRINT_HASH];
};

enum {
	NO_MATCH = 0,
	NEED_MORE = -1
};

static bool copy_exact(void *to, size_t size, json_t *map, const char *key)
{
	size_t len;
	const char *bytes = get_bytes(map, key, &len);

	if (len == size)
		memcpy(to, bytes, size);
	return len == size;
}

static int add_needle(struct redactor *redactor, json_t *fingerprint, json_t *form,
		      struct error *err)
{
	struct needle needle = { .length = (size_t)get_int(form, "length", 0) };

	try(schema_check(fingerprint_form_fields, form, true, err));
	if (needle.length < SECRET_MIN || needle.length > FINGERPRINT_FORM_MAX ||
	    !copy_exact(needle.salt, sizeof needle.salt, fingerprint, "salt") ||
	    !copy_exact(needle.prefix, sizeof needle.prefix, form, "prefix") ||
	    !copy_exact(needle.hash, sizeof needle.hash, form, "hash"))
		return fail(err, -EINVAL, "a secret's fingerprint is malformed");
	if (redactor->count == NEEDLES_MAX)
		return fail(err, -E2BIG, "there are too many secrets to watch for");

	needle.label = xstrdup(get_str(fingerprint, "label"));
	needle.encoding = xstrdup(get_str(form, "encoding"));
	redactor->needles = xrealloc(redactor->needles, (redactor->count + 1) * sizeof needle);
	redactor->needles[redactor->count++] = needle;
	for (size_t at = 0; at < ARRAY_SIZE(redactor->starts); at++)
		redactor->starts[at][(uint8_t)needle.prefix[at]] |=
			(uint8_t)(1 << redactor->count % 8);
	redactor->starts[1]['\n'] = redactor->starts[1]['\r'] = UINT8_MAX;
	return 0;
}

int redactor_add(struct redactor *redactor, json_t *fingerprint, struct error *err)
{
	try(schema_check(fingerprint_fields, fingerprint, true, err));
	FOR_ITEMS(form, json_object_get(fingerprint, "forms"))
		try(add_needle(redactor, fingerprint, form, err));
	redactor->labels = redactor->labels ?: json_array();
	list_add(redactor->labels, get_ref(fingerprint, "label"));
	return 0;
}

void redactor_deinit(struct redactor *redactor)
{
	for (size_t i = 0; i < redactor->count; i++) {
		free(redactor->needles[i].label);
		free(redactor->needles[i].encoding);
	}
	free(redactor->needles);
	json_decref(redactor->labels);
}

/* How many bytes at the start of `data` spell the needle. */
static ssize_t match(const struct needle *needle, const char *data, size_t len)
{
	static char form[FINGERPRINT_FORM_MAX]; /* on the stack, it would be cleared at each call */
	uint8_t hash[FINGERPRINT_HASH];
	size_t at = 0;

	for (size_t got = 0, breaks = 0; got < needle->length; at++) {
		if (at == len)
			return NEED_MORE;
		if (got > 0 && (data[at] == '\n' || data[at] == '\r')) {
			if (++breaks > LINE_BREAK_MAX)
				return NO_MATCH;
			continue;
		}
		if (got < FINGERPRINT_PREFIX && data[at] != needle->prefix[got])
			return NO_MATCH;
		form[got++] = data[at];
		breaks = 0;
	}
	fingerprint_hash(hash, needle->salt, form, needle->length);
	return sodium_memcmp(hash, needle->hash, sizeof hash) == 0 ? (ssize_t)at : NO_MATCH;
}

/* The longest wins, in case one secret begins with another. */
static ssize_t match_any(const struct redactor *redactor, const char *data, size_t len, bool last,
			 const struct needle **found)
{
	ssize_t longest = NO_MATCH;

	for (size_t i = 0; i < redactor->count; i++) {
		const struct needle *needle = &redactor->needles[i];
		ssize_t span = needle->prefix[0] == data[0] ? match(needle, data, len) : NO_MATCH;

		if (span == NEED_MORE && !last)
			return NEED_MORE;
		if (span > longest) {
			longest = span;
			*found = needle;
		}
	}
	return longest;
}

/* Passes quickly over what cannot start a needle. The last byte may always. */
static size_t next_candidate(const struct redactor *redactor, const char *data, size_t at,
			     size_t len)
{
	const uint8_t *bytes = (const uint8_t *)data;

	while (at + 1 < len &&
	       !(redactor->starts[0][bytes[at]] & redactor->starts[1][bytes[at + 1]]))
		at++;
	return at;
}

size_t redactor_scrub(const struct redactor *redactor, const char *data, size_t len, bool last,
		      struct buf *out, redactor_hit_fn *hit, void *context)
{
	size_t at = 0, copied = 0;

	while ((at = next_candidate(redactor, data, at, len)) < len) {
		const struct needle *needle = NULL;
		ssize_t span = match_any(redactor, data + at, len - at, last, &needle);
		if (span == NEED_MORE)
			break;
		if (!needle) {
			at++;
			continue;
		}
		buf_add(out, data + copied, at - copied);
		buf_puts(out, REDACTED);
		copied = at += (size_t)span;
		hit(context, needle->label, needle->encoding);
	}
	buf_add(out, data + copied, at - copied);
	return at;
}

struct redaction {
	const struct redactor *redactor;
	redactor_hit_fn *hit;
	void *context;
};

static json_t *redact_string(json_t *string, void *context)
{
	const struct redaction *redaction = context;
	const char *text = json_string_value(string);
	size_t len = json_string_length(string);
	autobuf struct buf clean = { 0 };

	if (next_candidate(redaction->redactor, text, 0, len) + 1 >= len)
		return json_incref(string);
	redactor_scrub(redaction->redactor, text, len, true, &clean, redaction->hit,
		       redaction->context);
	return val_buf(&clean);
}

json_t *redactor_scrub_value(const struct redactor *redactor, json_t *value, redactor_hit_fn *hit,
			     void *context)
{
	if (redactor->count == 0)
		return json_incref(value);
	return val_map_strings(value, redact_string, &(struct redaction){ redactor, hit, context });
}

static void remember_label(void *context, const char *label, const char *encoding)
{
	*(const char **)context = label;
}

const char *redactor_find(const struct redactor *redactor, json_t *value)
{
	const char *label = NULL;

	json_decref(redactor_scrub_value(redactor, value, remember_label, (void *)&label));
	return label;
}
