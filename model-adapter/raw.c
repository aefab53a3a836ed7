#include "model-adapter/raw.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/lenient.h"
#include "proto/bodies.h"
#include "proto/bounds.h"

#define HEADER_MAX (2 * KiB)
#define HEADERS_MAX 32

static const struct field raw_fields[] = {
	{ "format", FIELD_STRING, REQUIRED },
	{ "body", FIELD_MAP },
	{ "changes", FIELD_LIST },
	{ "replaces", FIELD_BOOL },
	{ "headers", FIELD_STRING_MAP },
	{ "stream", FIELD_BOOL },
	{ "count", FIELD_BOOL },
	{ 0 },
};

/* Of a response. The rest may name the account, or set a cookie. */
static const char *const useful_headers[] = {
	"content-type",          "request-id",     "x-request-id",
	"retry-after",           "retry-after-ms", "x-should-retry",
	"anthropic-ratelimit-*", "x-ratelimit-*",  "openai-model",
};

static bool is_printable(const char *text)
{
	for (const char *c = text; *c; c++)
		if (*c < ' ' || *c > '~')
			return false;
	return strlen(text) <= HEADER_MAX;
}

static int choose_format(const struct endpoint *endpoint, json_t *given, struct post *post,
			 struct error *err)
{
	const struct format *own = endpoint->format, *asked = format_find(get_str(given, "format"));

	if (!asked)
		return fail(err, -EINVAL,
			    "\"format\" must be anthropic, openai, openai-chat or gemini");
	/* OpenAI's two formats are served from one base URL, with one key. */
	if (!streq(asked->key_header, own->key_header))
		return fail(
			err, -EPERM,
			"the request is in the %s format, but this run's vendor is %s, and one "
			"format is not translated to another. Start the run with --model %s/NAME",
			asked->name, endpoint->vendor->name, asked->name);
	post->format = asked;
	post->path = get_bool(given, "count")    ? asked->count_path
		     : get_bool(given, "stream") ? asked->stream_path
						 : asked->whole_path;
	if (!post->path)
		return fail(err, -EINVAL, "the %s format cannot count tokens", asked->name);
	return 0;
}

static int take_headers(const struct allowlist *allowlist, json_t *given, struct post *post,
			struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(given, "headers"), name, value) {
		if (!among(name, post->format->allowed->headers))
			allowlist_note(allowlist, "headers");
		else if (!is_printable(json_string_value(value)))
			return fail(
				err, -EPERM,
				"the header %s must be one line of up to %zu printable characters",
				name, HEADER_MAX);
		else if (json_string_length(value) > 0)
			post_add_header(post, name, json_string_value(value));
	}
	return 0;
}

/* A policy's rewrite may set `max_tokens`, which must then hold for the body too. */
static void limit_tokens(const struct allowed *allowed, json_t *body, int64_t most)
{
	bool limited = false;

	if (allowed->limits_in && !json_is_object(json_object_get(body, allowed->limits_in)))
		map_put(body, allowed->limits_in, json_object());
	if (allowed->limits_in)
		body = json_object_get(body, allowed->limits_in);
	FOR_EACH(name, allowed->limits) {
		if (!*name || !json_object_get(body, *name))
			continue;

		int64_t asked = get_int(body, *name, 0);
		map_put(body, *name, val_int(asked > 0 ? MIN(asked, most) : most));
		limited = true;
	}
	if (!limited)
		map_put(body, allowed->limits[0], val_int(most));
}

/* The model is the one that the policy saw, whatever the body says. */
static void settle(struct raw *raw, const struct post *post, json_t *args, json_t *body)
{
	const struct allowed *allowed = post->format->allowed;

	if (!post->format->model_in_path) {
		map_put(body, "model", val_str(post->model));
		if (raw->streams)
			map_put(body, "stream", json_true());
		else if (!json_is_false(json_object_get(body, "stream")))
			json_object_del(body, "stream");
	}
	if (get_int(args, "max_tokens", 0) > 0 && !raw->counts)
		limit_tokens(allowed, body, get_int(args, "max_tokens", 0));
	if (allowed->settle)
		raw->hides_usage = allowed->settle(body, post->model, raw->streams, raw->counts);
}

int raw_prepare(struct raw *raw, struct session *session, json_t *args, struct post *post,
		struct error *err)
{
	json_t *given = json_object_get(args, "raw");
	autojson json_t *asked = NULL, *body = NULL;

	if (schema_check(raw_fields, given, true, err) < 0)
		return fail_while(err, -EINVAL, "\"raw\"");
	if (json_object_get(args, "system") || json_object_get(args, "tools"))
		return fail(err, -EINVAL, "with \"raw\", the prompt and tools belong in its body");
	try(choose_format(&session->adapter->endpoint, given, post, err));
	try(body_build(session->bodies, args, &asked, err));
	raw->counts = get_bool(given, "count");
	raw->streams = get_bool(given, "stream") && !raw->counts;
	raw->name = raw->counts ? NULL : body_hold(session->bodies, args, asked);
	raw->replaced = get_bool(given, "replaces") ? get_ref(args, "after") : NULL;
	raw->dropped = json_array();

	const struct allowlist allowlist = { post->format->allowed->any_case, raw->dropped };
	try(take_headers(&allowlist, given, post, err));
	try(allowlist_pass(&allowlist, post->format->allowed->body, asked, &body, err));
	settle(raw, post, args, body);
	post->body = json_dumps(body, JSON_COMPACT);
	return 0;
}

void raw_deinit(struct raw *raw)
{
	json_decref(raw->name);
	json_decref(raw->replaced);
	json_decref(raw->dropped);
	buf_free(&raw->line);
}

static void add_if_useful(json_t *headers, const struct key *key, const struct curl_header *header)
{
	autobuf struct buf name = { 0 }, value = { 0 };

	if (!is_printable(header->name) || !is_printable(header->value))
		return;
	key_scrub_parts(key, header->name, &name);
	key_scrub_parts(key, header->value, &value);
	for (size_t i = 0; i < name.len; i++)
		name.data[i] = (char)tolower(name.data[i]);
	FOR_EACH(pattern, useful_headers)
		if (name.len <= 64 && value.len <= 256 && fnmatch(*pattern, buf_str(&name), 0) == 0)
			map_put(headers, name.data, val_buf(&value));
}

void raw_head(const struct raw *raw, const struct key *key, CURL *transfer, struct buf *out)
{
	json_t *headers = json_object();
	autobuf struct buf dropped = { 0 };
	long status = 0;

	for (struct curl_header *header = NULL;
	     json_object_size(headers) < HEADERS_MAX &&
	     (header = curl_easy_nextheader(transfer, CURLH_HEADER, -1, header));)
		add_if_useful(headers, key, header);
	FOR_ITEMS(place, raw->dropped)
		buf_printf(&dropped, "%s%s", place_at > 0 ? ", " : "", json_string_value(place));
	map_put(headers, "x-ezaf-dropped", val_str(dropped.data));
	curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);

	autojson json_t *head = map_of("status", val_int(status), "headers", headers);
	autofree char *line = json_dumps(head, JSON_COMPACT);
	buf_printf(out, "%s\n", line);
}

/* A caller that did not ask for it takes the first choice of every event, and this has none. */
static bool is_only_usage(const char *line)
{
	const char *data = strstr(line, "\"usage\"") ? after_prefix(line, "data:") : NULL;
	autojson json_t *event = data && !has_more_values(data, strlen(data), VALUES_MAX)
					 ? json_loads(data, 0, NULL)
					 : NULL;

	return json_is_object(json_object_get(event, "usage")) &&
	       !json_object_get(event, "error") &&
	       json_array_size(json_object_get(event, "choices")) == 0;
}

static void end_line(struct raw *raw, struct buf *out)
{
	if (!is_only_usage(buf_str(&raw->line)))
		buf_add(out, raw->line.data, raw->line.len);
	buf_truncate(&raw->line, 0);
}

void raw_filter(struct raw *raw, const char *data, size_t len, struct buf *out)
{
	const char *end = data + len;

	if (!raw->hides_usage) {
		buf_add(out, data, len);
		return;
	}
	for (const char *lf; (lf = memchr(data, '\n', (size_t)(end - data))); data = lf + 1) {
		buf_add(&raw->line, data, (size_t)(lf + 1 - data));
		end_line(raw, out);
	}
	buf_add(&raw->line, data, (size_t)(end - data));
	if (len == 0 || raw->line.len > SSE_EVENT_MAX)
		end_line(raw, out);
}
