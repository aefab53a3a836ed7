/* The user's command as an asciicast, version 2: a header, then [seconds, kind, text] a line. */
#include <inttypes.h>

#include "cli/base/json.h"
#include "cli/reader/export/export.h"
#include "common/text.h"

struct cast {
	struct buf *out;
	json_t *request;
	struct buf unfinished; /* output that ends inside a character */
	int64_t ms;            /* of the latest event */
};

/* A wrapped CLI, or what `ezaf exec` ran after any --setup. */
static json_t *find_command(json_t *records)
{
	bool is_exec = streq(get_str(json_array_get(records, 0), "mode"), "exec");
	json_t *found = NULL;

	FOR_ITEMS(record, records)
		if (streq(get_str(record, "type"), "request") &&
		    streq(get_str(record, "effect"), "shell.run") &&
		    (is_exec || get_bool(record, "ui")))
			found = record;
	return found;
}

static void add_event(struct cast *cast, json_t *record, const char *kind, const struct buf *text)
{
	autojson json_t *string = val_buf(text);
	autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	/* The clock may have been set back. */
	cast->ms =
		MAX(cast->ms, get_count(record, "time_ms") - get_count(cast->request, "time_ms"));
	if (text->len > 0)
		buf_printf(cast->out, "[%" PRId64 ".%03" PRId64 ", \"%s\", %s]\n", cast->ms / 1000,
			   cast->ms % 1000, kind, quoted);
}

static void take_output(struct cast *cast, json_t *record, struct buf *text)
{
	bool on_terminal = get_bool(json_object_get(cast->request, "args"), "pty");
	struct buf *raw = &cast->unfinished;
	size_t len;
	const char *data = get_bytes(record, "text", &len);

	if (get_int(record, "skipped", 0) > 0)
		buf_printf(raw, "\r\n[%" PRId64 " bytes were not recorded]\r\n",
			   get_int(record, "skipped", 0));
	for (const char *c = data; c < data + len; c++) {
		if (*c == '\n' && !on_terminal)
			buf_puts(raw, "\r");
		buf_add(raw, c, 1);
	}
	len = utf8_whole(buf_str(raw), raw->len);
	utf8_repair(text, buf_str(raw), len);
	buf_drop_front(raw, len);
}

int export_asciicast(json_t *records, struct buf *out, struct error *err)
{
	struct cast cast = { out, find_command(records) };
	json_t *args = json_object_get(cast.request, "args");

	if (!cast.request)
		return fail(
			err, -ENOENT,
			"this run has no terminal to show. Those of `ezaf wrap` and `ezaf exec` "
			"have one; for others, use `ezaf replay`");

	autojson json_t *header =
		map_of("version", val_int(2), "width", val_int(get_int(args, "cols", 80)), "height",
		       val_int(get_int(args, "rows", 24)), "timestamp",
		       val_int(get_int(cast.request, "time_ms", 0) / 1000), "env",
		       map_of("TERM", get_ref(json_object_get(args, "env"), "TERM")));
	json_line(out, header);
	FOR_ITEMS(record, records) {
		autobuf struct buf text = { 0 };
		bool resized = streq(get_str(record, "type"), "resize");

		if (get_int(record, "request", -1) != get_int(cast.request, "seq", 0))
			continue;
		if (resized)
			buf_printf(&text, "%" PRId64 "x%" PRId64, get_int(record, "cols", 0),
				   get_int(record, "rows", 0));
		else if (streq(get_str(record, "type"), "output"))
			take_output(&cast, record, &text);
		add_event(&cast, record, resized ? "r" : "o", &text);
	}
	buf_free(&cast.unfinished);
	return 0;
}
