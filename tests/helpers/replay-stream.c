/*
 * replay-stream FORMAT FILE: feeds a response body to the adapter's parser whole, a byte at a
 * time, and in two parts cut at every byte. Prints the one result, or fails if they differ.
 */
#include <fcntl.h>

#include "common/io.h"
#include "common/process.h"
#include "proto/vendors/format.h"

static void show(void *shown, enum reply_stream stream, const char *text, size_t len)
{
	if (stream == STREAM_TEXT)
		buf_add(shown, text, len);
}

static json_t *replay(const struct format *format, const struct buf *body, size_t first,
		      size_t rest)
{
	autobuf struct buf shown = { 0 };
	struct reply reply = { format, show, &shown };
	struct error err;
	int r = 0;

	for (size_t at = 0, len = first; at < body->len && r == 0; at += len, len = rest)
		r = reply_feed(&reply, body->data + at, MIN(len, body->len - at), &err);
	reply_end(&reply, true);

	json_t *value = reply_value(&reply);
	map_put(value, "error", json_boolean(r < 0 || reply.error || !reply.complete));
	map_put(value, "shown", val_buf(&shown));
	reply_deinit(&reply);
	return value;
}

int main(int argc, char **argv)
{
	const struct format *format = argc == 3 ? format_find(argv[1]) : NULL;
	autobuf struct buf body = { 0 };

	process_init();
	if (!format || read_file(AT_FDCWD, argv[2], MiB, &body) < 0)
		die("usage: replay-stream FORMAT FILE");

	autojson json_t *whole = replay(format, &body, body.len, 1);
	for (size_t cut = 0; cut < body.len; cut++) {
		autojson json_t *parts =
			replay(format, &body, MAX(cut, 1), cut == 0 ? 1 : body.len);

		if (!json_equal(whole, parts))
			die("the result differs when cut at byte %zu", cut);
	}
	return json_dumpf(whole, stdout, 0);
}
