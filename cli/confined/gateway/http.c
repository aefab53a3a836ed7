#include "cli/confined/gateway/http.h"

#include <ctype.h>

#include "cli/confined/relay/head.h"
#include "common/text.h"

#define HEADERS_MAX 200

bool http_lists(const char *list, const char *word)
{
	for (size_t len; list && *list; list += len + strspn(list + len, ", \t")) {
		len = strcspn(list, ", \t");
		if (len == strlen(word) && strncasecmp(list, word, len) == 0)
			return true;
	}
	return false;
}

static int too_large(struct error *err)
{
	return fail(err, -E2BIG, "the request is larger than %zu MiB", HTTP_BODY_MAX / MiB);
}

static int take_header(json_t *headers, char *line, struct error *err)
{
	const char *value = strchr(line, ':');
	size_t len = strcspn(line, ": \t");

	if (len == 0 || line + len != value || strchr(line, '\r'))
		return fail(err, -EINVAL, "a header is not one line of the form NAME: VALUE");
	line[len] = '\0';
	for (char *c = line; *c; c++)
		*c = (char)tolower((uint8_t)*c);
	len = strlen(++value);
	text_trim(&value, &len);

	const char *before = get_str(headers, line);
	map_put(headers, line,
		val_printf("%s%s%.*s", before ?: "", before ? "," : "", (int)len, value));
	return 0;
}

static char *next_line(char **rest)
{
	char *line = strsep(rest, "\n");
	size_t len = strlen(line);

	if (len > 0 && line[len - 1] == '\r')
		line[len - 1] = '\0';
	return line;
}

static int choose_framing(struct http_request *request, struct error *err)
{
	const char *coding = get_str(request->headers, "transfer-encoding");
	const char *length = get_str(request->headers, "content-length");

	if (coding && (length || strcasecmp(coding, "chunked") != 0))
		return fail(err, -EINVAL, "a body must have a Content-Length or else be chunked");
	if (length && !parse_uint(length, INT64_MAX, &request->left))
		return fail(err, -EINVAL, "the Content-Length is not one number");
	if (request->left > HTTP_BODY_MAX)
		return too_large(err);
	request->phase = coding ? HTTP_CHUNK_SIZE : request->left > 0 ? HTTP_BODY : HTTP_WHOLE;
	return 0;
}

static int parse_head(struct http_request *request, struct error *err)
{
	bool is_text = strlen(request->line.data) == request->line.len;
	char *rest = request->line.data, *version = next_line(&rest);
	const char *method = strsep(&version, " ");
	char *query = strsep(&version, " ");

	if (!is_text || !after_prefix(version, "HTTP/1."))
		return fail(err, -EINVAL, "it is not an HTTP/1 request");
	request->method = xstrdup(method);
	request->path = xstrdup(strsep(&query, "?"));
	request->query = xstrdup(query ?: "");
	request->headers = json_object();
	request->old = streq(version, "HTTP/1.0");

	size_t count = 0;
	for (char *line; rest && *(line = next_line(&rest));) {
		if (++count > HEADERS_MAX)
			return fail(err, -E2BIG, "the request has more than %d headers",
				    HEADERS_MAX);
		try(take_header(request->headers, line, err));
	}
	request->closes =
		request->old || http_lists(get_str(request->headers, "connection"), "close");
	request->expects =
		!request->old && http_lists(get_str(request->headers, "expect"), "100-continue");
	buf_truncate(&request->line, 0);
	return choose_framing(request, err);
}

static ssize_t take_head(struct http_request *request, const char *data, size_t len,
			 struct error *err)
{
	/* Some clients end a body with a line break that its length does not count. */
	if (request->line.len == 0 && (*data == '\r' || *data == '\n'))
		return 1;

	size_t taken = head_take(&request->line, data, len);
	if (head_complete(&request->line))
		try(parse_head(request, err));
	else if (request->line.len == HEAD_MAX)
		return fail(err, -E2BIG, "the request's head is larger than %zu KiB",
			    HEAD_MAX / KiB);
	return (ssize_t)taken;
}

static ssize_t take_data(struct http_request *request, const char *data, size_t len)
{
	len = MIN(len, request->left);
	buf_add(&request->body, data, len);
	request->left -= len;
	if (request->left == 0)
		request->phase = request->phase == HTTP_BODY ? HTTP_WHOLE : HTTP_CHUNK_END;
	return (ssize_t)len;
}

static int end_chunk_line(struct http_request *request, const char *line, struct error *err)
{
	bool empty = streq(line, "\r\n") || streq(line, "\n");
	size_t digits = strspn(line, "0123456789abcdefABCDEF");

	if (request->phase == HTTP_TRAILER) {
		request->phase = empty ? HTTP_WHOLE : HTTP_TRAILER;
	} else if (request->phase == HTTP_CHUNK_END && empty) {
		request->phase = HTTP_CHUNK_SIZE;
	} else if (request->phase == HTTP_CHUNK_SIZE && digits > 0 &&
		   strspn(line + digits, "; \t\r\n") > 0) {
		request->left = strtoull(line, NULL, 16);
		request->phase = request->left > 0 ? HTTP_CHUNK : HTTP_TRAILER;
	} else {
		return fail(err, -EINVAL, "the body's chunks are malformed");
	}
	return request->left > HTTP_BODY_MAX - request->body.len ? too_large(err) : 0;
}

static ssize_t take_chunk_line(struct http_request *request, const char *data, size_t len,
			       struct error *err)
{
	const char *lf = memchr(data, '\n', len);

	len = lf ? (size_t)(lf + 1 - data) : len;
	buf_add(&request->line, data, len);
	if (request->line.len > HEAD_MAX)
		return fail(err, -EINVAL, "the body's chunks are malformed");
	if (lf) {
		try(end_chunk_line(request, request->line.data, err));
		buf_truncate(&request->line, 0);
	}
	return (ssize_t)len;
}

ssize_t http_take(struct http_request *request, const char *data, size_t len, struct error *err)
{
	size_t at = 0;

	while (at < len && request->phase != HTTP_WHOLE) {
		if (request->phase == HTTP_HEAD)
			at += (size_t)try(take_head(request, data + at, len - at, err));
		else if (request->phase == HTTP_BODY || request->phase == HTTP_CHUNK)
			at += (size_t)take_data(request, data + at, len - at);
		else
			at += (size_t)try(take_chunk_line(request, data + at, len - at, err));
	}
	return (ssize_t)at;
}

void http_reset(struct http_request *request)
{
	free(request->method);
	free(request->path);
	free(request->query);
	json_decref(request->headers);
	buf_free(&request->body);
	buf_free(&request->line);
	*request = (struct http_request){ 0 };
}
