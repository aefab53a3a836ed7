#include "common/jsonrpc.h"

#include <ctype.h>

#include "common/text.h"

#define ESCAPE_LEN (sizeof "\\u0000" - 1)
#define DIGITS "0123456789"
#define NOT_JSON "a line that is not JSON ("

/* Whether `at` is an escape from \uDX00 to \uDXFF, for an X among `digits`. */
static bool is_surrogate(const char *at, const char *digits)
{
	return at[0] == '\\' && at[1] == 'u' && tolower((uint8_t)at[2]) == 'd' && at[3] &&
	       strchr(digits, tolower((uint8_t)at[3])) && at[4] && at[5];
}

/* Returns the end of the string whose quote is at `at`. Half a surrogate pair becomes U+FFFD. */
static char *mend_string(char *at)
{
	for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];) {
		if (is_surrogate(at, "89ab") && is_surrogate(at + ESCAPE_LEN, "cdef"))
			at += 2 * ESCAPE_LEN;
		else if (is_surrogate(at, "89abcdef"))
			at = mempcpy(at, "\\ufffd", ESCAPE_LEN);
		else
			at += 2;
	}
	return *at ? at + 1 : at;
}

/* Returns the end of the number at `at`. An integer beyond 64 bits becomes the nearest real. */
static char *mend_number(char *at)
{
	char *end = at + strspn(at, DIGITS "+-.eE"), *end_of_integer;

	errno = 0;
	(void)strtoll(at, &end_of_integer, 10);
	/* Its last two digits are beyond a double's precision. */
	if (errno == ERANGE && end_of_integer == end) {
		end[-2] = 'e';
		end[-1] = '2';
	}
	return end;
}

/*
 * JavaScript cuts strings inside a character, and schemas from Rust have 2^64 - 1 as a maximum.
 * Both are JSON that Jansson refuses, so they are mended in place. Returns about how many values
 * there are, and never fewer.
 */
static size_t mend_and_count(char *at)
{
	size_t values = 1;

	while (*at) {
		if (*at == '"')
			at = mend_string(at);
		else if (strchr(DIGITS "-", *at))
			at = mend_number(at);
		else if (strchr(",[{", *at++))
			values++;
	}
	return values;
}

static json_t *unless_null(json_t *value)
{
	return json_is_null(value) ? NULL : value;
}

static int deliver(struct jsonrpc_reader *reader, json_t *value, const char *line,
		   struct error *err)
{
	struct jsonrpc_message message = {
		.method = get_str(value, "method"),
		.id = unless_null(json_object_get(value, "id")),
		.params = json_object_get(value, "params"),
		.error = unless_null(json_object_get(value, "error")),
	};

	message.result = message.error ? NULL : json_object_get(value, "result");
	if (!streq(get_str(value, "jsonrpc"), "2.0") ||
	    !(message.method || message.result || message.error))
		return fail(err, -EBADMSG, "a line that is not JSON-RPC 2.0: %.200s", line);
	if (message.method)
		message.kind = message.id ? JSONRPC_REQUEST : JSONRPC_NOTIFICATION;
	else
		message.kind = JSONRPC_RESPONSE;
	return reader->handle(reader->context, &message, err);
}

static int take_line(struct jsonrpc_reader *reader, struct error *err)
{
	autobuf struct buf raw = steal_as(reader->line, (struct buf){ 0 }), line = { 0 };
	const char *start = raw.data;
	size_t len = raw.len;
	json_error_t problem;

	text_trim(&start, &len);
	if (len == 0)
		return 0;
	utf8_repair(&line, start, len);
	buf_free(&raw);
	if (mend_and_count(line.data) > JSONRPC_VALUES_MAX)
		return fail(err, -E2BIG, "a message with more than %zu values", JSONRPC_VALUES_MAX);

	autojson json_t *value =
		json_loadb(line.data, line.len, JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
	if (!value && json_error_code(&problem) == json_error_stack_overflow)
		return fail(err, -E2BIG, "a message that is nested too deep");
	if (!value)
		return fail(err, -EBADMSG, NOT_JSON "%s): %.200s", problem.text, line.data);
	if (json_array_size(value) == 0)
		return deliver(reader, value, line.data, err);
	FOR_ITEMS(item, value)
		try(deliver(reader, item, line.data, err));
	return 0;
}

int jsonrpc_read(struct jsonrpc_reader *reader, const char *data, size_t len, struct error *err)
{
	while (len > 0) {
		const char *newline = memchr(data, '\n', len);
		size_t part = newline ? (size_t)(newline - data) + 1 : len;

		if (reader->line.len + part > JSONRPC_LINE_MAX)
			return fail(err, -E2BIG, "a line longer than %zu MiB",
				    JSONRPC_LINE_MAX / MiB);
		buf_add(&reader->line, data, part);
		data += part;
		len -= part;
		if (newline)
			try(take_line(reader, err));
	}
	return 0;
}

void jsonrpc_serve(struct jsonrpc_reader *reader, const char *data, size_t len,
		   void (*refuse)(void *context, json_t *answer))
{
	for (size_t part; len > 0; data += part, len -= part) {
		const char *newline = memchr(data, '\n', len);
		struct error err;

		part = newline ? (size_t)(newline - data) + 1 : len;

		int r = reader->skipping ? 0 : jsonrpc_read(reader, data, part, &err);
		reader->skipping = (reader->skipping || r < 0) && !newline;
		if (r == 0)
			continue;
		buf_free(&reader->line);
		r = after_prefix(err.text, NOT_JSON) ? JSONRPC_NOT_JSON : JSONRPC_BAD_REQUEST;
		error_prefix(&err, "cannot take what was sent");
		refuse(reader->context, jsonrpc_error(NULL, r, err.text));
	}
}

json_t *jsonrpc_request(json_t *id, const char *method, json_t *params)
{
	return map_of("jsonrpc", val_str("2.0"), "id", id, "method", val_str(method), "params",
		      params);
}

json_t *jsonrpc_result(json_t *id, json_t *result)
{
	return map_of("jsonrpc", val_str("2.0"), "id", id, "result", result);
}

json_t *jsonrpc_error(json_t *id, int code, const char *text)
{
	return map_of("jsonrpc", val_str("2.0"), "id", id ?: json_null(), "error",
		      map_of("code", val_int(code), "message", val_str(text)));
}

void jsonrpc_write(struct buf *out, json_t *message)
{
	autojson json_t *valid = val_map_strings(message, val_repair, NULL);
	autofree char *text = json_dumps(valid, JSON_COMPACT);

	buf_printf(out, "%s\n", text);
	json_decref(message);
}
