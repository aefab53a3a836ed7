/* `ezaf replay`: a ledger's records, put through the display that first showed them. */
#include "cli/base/exit_code.h"

#include "cli/config/options.h"
#include "cli/ledger/ledger_view.h"
#include "cli/reader/commands.h"
#include "cli/term/describe.h"
#include "cli/term/display.h"

static void show_text(struct display *display, json_t *record, json_t *holder, const char *stream)
{
	size_t len;
	const char *text = get_bytes(holder, "text", &len);

	if (len > 0 && stream)
		display_output(display, get_str(record, "id") ?: "", stream, text, len);
}

static void show(void *context, const struct record *typed)
{
	json_t *record = typed->map;
	struct display *display = context;
	const char *type = get_str(record, "type");

	if (get_int(record, "skipped", 0) > 0 && !display->json)
		display_note(display, STYLE_DIM,
			     "  ... the ledger did not keep the middle of this");
	if (streq(type, "output")) {
		show_text(display, record, record, get_str(record, "stream"));
		return;
	}
	if (streq(type, "result") && streq(get_str(record, "effect"), "model.complete") &&
	    streq(get_str(record, "status"), "ok"))
		show_text(display, record, json_object_get(record, "value"), "text");
	if (streq(type, "turn") && !display->json) {
		display_break(display);
		screen_lines(&display->err, STYLE_BOLD, "> ", get_str(record, "text") ?: "");
	}
	/* Only a model's calls are shown live; in other modes, every request is of interest. */
	if (streq(type, "request") && !get_str(record, "call") && !display->json &&
	    streq(get_str(record, "effect"), "shell.run"))
		map_put(record, "call", val_str(""));
	display_record(display, (struct record[]){ record_read(record) });
}

int command_replay(struct options *options)
{
	static struct display display;
	autoview struct ledger_view view = { show, &display };
	autobuf struct buf totals = { 0 };
	struct error err;

	display_init(&display, options->json);

	int r = ledger_view_open(&view, options_operand(options, 0), LEDGER_READ, &err);
	display_break(&display);
	if (r < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	if (view.end.map)
		describe_totals(&totals, (struct end_record[]){ end_record_read(view.end.map) });
	log_line("replayed run %s, %s", view.header.run, totals.data ?: "which has no end");
	return display.out.broken ? EXIT_FAILED : EXIT_DONE;
}
