#include "cli/term/display.h"

#include <stdarg.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/confined/agent/compact.h"
#include "cli/confined/agent/prepare.h"
#include "cli/term/describe.h"
#include "common/fail.h"
#include "proto/effect.h"

#define OUTPUT_MARGIN "  | "
/* Of one command's output. A terminal is slow, and the command would wait for it. */
#define OUTPUT_SHOWN_MAX ((int64_t)(256 * KiB))
#define CHANGE_LINES_MAX 12
#define LABEL_MAX 48

void display_init(struct display *display, bool json)
{
	*display = (struct display){ .json = json, .open = json_object() };
	screen_init(&display->out, STDOUT_FILENO);
	screen_init(&display->err, STDERR_FILENO);
}

void display_break(struct display *display)
{
	screen_break(&display->out);
	screen_break(&display->err);
	free(steal(display->speaker));
}

void display_note(struct display *display, enum style style, const char *format, ...)
{
	struct error line;
	va_list args;

	va_start(args, format);
	vsnprintf(line.text, sizeof line.text, format, args);
	va_end(args);
	display_break(display);
	screen_lines(&display->err, style, "", line.text);
}

/* Makes the next text that of `id`. Where calls ran side by side, says whose it is. */
static void give_floor(struct display *display, const char *id, const char *stream)
{
	autofree char *speaker = xasprintf("%s %s", id, stream);
	json_t *call = json_object_get(display->open, id);

	if (streq(speaker, display->speaker))
		return;
	display_break(display);
	if (get_bool(call, "shared")) {
		autofree char *label = xasprintf("(%s)", get_str(call, "label"));

		screen_lines(&display->err, STYLE_DIM, "  ", label);
	}
	display->speaker = steal(speaker);
}

static void show_command_output(struct display *display, const char *id, const char *text,
				size_t len)
{
	json_t *call = json_object_get(display->open, id);
	int64_t shown = get_int(call, "shown", 0);

	if (!call || shown > OUTPUT_SHOWN_MAX)
		return;
	give_floor(display, id, "output");
	screen_stream(&display->err, STYLE_DIM, OUTPUT_MARGIN, text, len);
	map_put(call, "shown", val_int(shown + (int64_t)len));
	if (shown + (int64_t)len > OUTPUT_SHOWN_MAX)
		screen_lines(&display->err, STYLE_DIM, "  ",
			     "... the rest is not shown; `ezaf trace` has its end");
}

void display_output(struct display *display, const char *id, const char *stream, const char *text,
		    size_t len)
{
	if (display->json) {
		autojson json_t *event =
			map_of("type", val_str("output"), "id", val_str(id), "stream",
			       val_str(stream), "text", val_bytes(text, len));

		display->out.broken |= json_print(event) < 0;
	} else if (strstr(id, SUMMARY_ID) && !streq(stream, "notice")) {
		return;
	} else if (streq(stream, "text") && strchr(id, '/')) {
		give_floor(display, id, stream);
		screen_stream(&display->err, STYLE_DIM, "  : ", text, len);
	} else if (streq(stream, "text")) {
		give_floor(display, id, stream);
		screen_stream(&display->out, STYLE_PLAIN, "", text, len);
	} else if (streq(stream, "thinking") || streq(stream, "notice")) {
		give_floor(display, id, stream);
		screen_stream(&display->err, STYLE_DIM, streq(stream, "notice") ? "ezaf: " : "  ~ ",
			      text, len);
	} else {
		show_command_output(display, id, text, len);
	}
}

static void show_change(struct display *display, enum style style, const char *margin,
			const char *text)
{
	const char *end = text;

	for (int lines = 0; text && *end && lines < CHANGE_LINES_MAX; lines++)
		end += strcspn(end, "\n") + (end[strcspn(end, "\n")] == '\n');
	if (!text)
		return;

	autofree char *start =
		xasprintf("%.*s%s", (int)MIN(end - text, 2000), text, *end ? "..." : "");
	screen_lines(&display->err, style, margin, start);
}

static void on_request(struct display *display, json_t *record)
{
	json_t *args = json_object_get(record, "args"), *other;
	autobuf struct buf line = { 0 };
	const char *id;

	/* A call that never became an effect shows only in what the model is told. */
	FOR_ITEMS(message, json_object_get(args, "messages")) {
		if (get_bool(message, "is_error") &&
		    after_prefix(get_str(message, "content"), NOT_RUN)) {
			display_break(display);
			screen_lines(&display->err, STYLE_RED, "  ! ", get_str(message, "content"));
		}
	}
	/* The agent's own requests are not shown. */
	if (!get_str(record, "call"))
		return;
	buf_puts(&line, get_str(record, "delegate") ? "delegate: " : "");
	describe_request(&line, record);

	size_t first = strcspn(line.data, "\n");
	map_put(display->open, get_str(record, "id"),
		map_of("label", val_printf("%.*s%s", (int)MIN(first, LABEL_MAX), line.data,
					   line.len > MIN(first, LABEL_MAX) ? "..." : "")));
	if (json_object_size(display->open) > 1)
		json_object_foreach(display->open, id, other)
			map_put(other, "shared", json_true());

	/* Only the first line stands at the edge, where EZAF's own do. */
	autofree char *head = xstrndup(line.data, first);
	display_break(display);
	screen_lines(&display->err, STYLE_BOLD, "", head);
	screen_lines(&display->err, STYLE_BOLD, "  > ", line.data + MIN(first + 1, line.len));
	show_change(display, STYLE_RED, "  - ", get_str(args, "old"));
	show_change(display, STYLE_GREEN, "  + ", get_str(args, "new") ?: get_str(args, "text"));
}

static void on_result(struct display *display, json_t *record)
{
	json_t *value = json_object_get(record, "value");
	const char *id = get_str(record, "id") ?: "";
	autobuf struct buf line = { 0 };

	if (after_prefix(id, LISTING_ID) && !streq(get_str(record, "status"), "ok"))
		display_note(display, STYLE_RED,
			     "ezaf: the agent goes without an MCP server's tools: %s",
			     get_str(record, "reason") ?: "");
	if (json_object_get(display->open, id) && !streq(get_str(record, "code"), NOT_STARTED) &&
	    (!streq(get_str(record, "status"), "ok") || get_int(value, "exit_code", 0) != 0 ||
	     get_str(value, "hint"))) {
		give_floor(display, id, "output");
		describe_result(&line, record);
		screen_lines(&display->err, STYLE_RED, "  ! ", line.data);
	}
	if (after_prefix(after_prefix(display->speaker, id), " "))
		display_break(display);
	json_object_del(display->open, id);
}

void display_record(struct display *display, json_t *record)
{
	const char *type = get_str(record, "type");
	autobuf struct buf line = { 0 };

	if (display->json)
		display->out.broken |= json_print(record) < 0;
	else if (streq(type, "request"))
		on_request(display, record);
	else if (streq(type, "result"))
		on_result(display, record);
	else if (streq(type, "decision") && streq(get_str(record, "action"), "rewrite"))
		describe_rewrite(&line, record);
	else if (streq(type, "compaction"))
		display_note(display, STYLE_DIM,
			     "ezaf: the conversation neared the model's limit, and was summarised");
	else if (streq(type, "denial"))
		describe_denial(&line, record);
	else if (streq(type, "leak"))
		describe_leak(&line, record);
	if (line.len > 0) {
		display_break(display);
		screen_lines(&display->err, STYLE_YELLOW, "  ! ", line.data);
	}
}
