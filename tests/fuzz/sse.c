/* Server-sent events, and the filter that hides an event of usage from a wrapped CLI. */
#include "common/text.h"
#include "model-adapter/raw.h"
#include "tests/fuzz/fuzz.h"

static int collect(void *events, const char *data, size_t len, struct error *err)
{
	check(utf8_valid(data, len) && data[len] == '\0' && !memchr(data, '\r', len));
	list_add(events, val_bytes(data, len));
	return 0;
}

static json_t *parse(const char *data, size_t len, bool whole)
{
	__attribute__((cleanup(sse_deinit))) struct sse sse = { 0 };
	autopieces struct pieces pieces = { data, len, whole };
	json_t *events = json_array();
	struct error err;

	while (pieces_next(&pieces))
		check(sse_feed(&sse, pieces.data, pieces.len, collect, events, &err) == 0);
	sse_end(&sse);
	check(utf8_valid(sse.stray.data, sse.stray.len));
	return map_of("events", events, "unfinished", val_buf(&sse.data), "stray",
		      val_buf(&sse.stray));
}

static void check_round_trip(json_t *events)
{
	autobuf struct buf stream = { 0 };

	FOR_ITEMS(event, events) {
		const char *text = json_string_value(event);

		buf_puts(&stream, "data: ");
		for (const char *c = text; c < text + json_string_length(event); c++)
			buf_add(&stream, *c == '\n' ? "\r\ndata: " : c, *c == '\n' ? 8 : 1);
		buf_puts(&stream, "\r\n\r\n");
	}

	autojson json_t *again = parse(stream.data, stream.len, false);
	check(json_equal(json_object_get(again, "events"), events));
}

static json_t *filter(const char *data, size_t len, bool whole)
{
	__attribute__((cleanup(raw_deinit))) struct raw raw = { .hides_usage = true };
	autopieces struct pieces pieces = { data, len, whole };
	autobuf struct buf out = { 0 };

	while (pieces_next(&pieces))
		raw_filter(&raw, pieces.data, pieces.len, &out);
	raw_filter(&raw, "", 0, &out);
	check(out.len == len ? memcmp(buf_str(&out), data, len) == 0
			     : out.len < len && memmem(data, len, "\"usage\"", 7));
	return val_buf(&out);
}

void fuzz(const char *data, size_t len)
{
	autojson json_t *whole = parse(data, len, true), *cut = parse(data, len, false);
	autojson json_t *passed = filter(data, len, true), *passed_cut = filter(data, len, false);

	check(json_equal(whole, cut));
	check(json_equal(passed, passed_cut));
	check_round_trip(json_object_get(whole, "events"));
}
