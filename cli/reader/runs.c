/* `ezaf runs`. */
#include "cli/base/exit_code.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/ledger/ledger_view.h"
#include "cli/ledger/runs.h"
#include "cli/reader/commands.h"
#include "cli/term/describe.h"
#include "cli/term/screen.h"
#include "common/text.h"

#define LISTED_MAX 20
#define ABOUT_MAX 60

/* Keeps what the run was about: the user's first message, or else its first request. */
static void note_topic(void *topic, const struct record *typed)
{
	json_t *record = typed->map;
	if (((struct buf *)topic)->len > 0)
		return;
	if (streq(get_str(record, "type"), "turn"))
		buf_puts(topic, get_str(record, "text") ?: "");
	else if (streq(get_str(record, "type"), "request") &&
		 !streq(get_str(record, "id"), "instructions"))
		describe_request(topic, get_str(record, "effect"), json_object_get(record, "args"));
}

static json_t *summarise(const char *id)
{
	autobuf struct buf topic = { 0 };
	autoview struct ledger_view view = { note_topic, &topic };
	struct error err;
	int r = ledger_view_open(&view, id, LEDGER_READ, &err);
	const char *state = r == 0 || r == -ENODATA || view.running ? ledger_view_state(&view)
			    : r == -ENOENT                          ? "missing"
								    : "damaged";

	/* clang-format off */
	return map_of(
		"run", val_str(id),
		"state", val_str(state),
		"mode", val_str(view.header.mode),
		"parent", val_str(view.header.parent),
		"started_ms", (view.header.map ? val_int(view.header.time_ms) : NULL),
		"workspace", val_str(view.settings.workspace),
		"model", val_str(view.settings.model),
		"task", val_str(json_string_value(view.header.task.value) ?: buf_str(&topic)),
		"totals", run_usage_totals(&view.usage),
		"unreleased", json_boolean(run_has_unreleased(id)),
		"waiting", ledger_view_waiting(&view),
		"ledger", val_str(view.path));
	/* clang-format on */
}

static void print_row(struct screen *screen, json_t *run)
{
	json_t *totals = json_object_get(run, "totals");
	const char *task = get_str(run, "task");
	size_t len = utf8_whole(task, MIN(strcspn(task, "\r\n"), ABOUT_MAX));
	autobuf struct buf line = { 0 };

	buf_printf(&line, "%-25s  %-9s %7" PRId64 "s %8" PRId64 "  %s: %.*s%s%s",
		   get_str(run, "run"), get_str(run, "state"),
		   get_int(totals, "duration_ms", 0) / 1000,
		   get_count(totals, "input_tokens") + get_count(totals, "output_tokens"),
		   basename(get_str(run, "workspace") ?: "?"), (int)len, task,
		   task[len] ? "..." : "", get_bool(run, "unreleased") ? " [unreleased]" : "");
	screen_lines(screen, STYLE_PLAIN, "", line.data);
	FOR_ITEMS(request, json_object_get(run, "waiting")) {
		buf_truncate(&line, 0);
		buf_printf(&line, "%.12s ", get_str(request, "hash"));
		describe_whole_request(&line, (struct ask_message[]){ ask_message_read(request) });
		screen_lines(screen, STYLE_YELLOW, "  ? ", line.data);
	}
}

int command_runs(struct options *options)
{
	const char *folder = options->workspace;
	autofree char *workspace = folder ? xrealpath(folder) : NULL;
	bool json = options->json, all = get_bool(options->map, "all") || json;
	autojson json_t *ids = runs_list();
	size_t left = json_array_size(ids), listed = 0;
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	while (left > 0 && (all || listed < LISTED_MAX) && !screen.broken) {
		autojson json_t *run = summarise(json_string_value(json_array_get(ids, --left)));

		if ((folder && !streq(get_str(run, "workspace"), workspace ?: folder)) ||
		    (!all && run_is_delegate(get_str(run, "run"))))
			continue;
		if (listed++ == 0 && !json)
			screen_lines(
				&screen, STYLE_BOLD, "",
				"RUN                        STATE         TIME   TOKENS  TASK");
		if (json)
			screen.broken = json_print(run) < 0;
		else
			print_row(&screen, run);
	}
	if (listed == 0 && !json)
		log_line("there are no runs yet");
	if (left > 0 && !screen.broken)
		log_line("--all lists the %zu older ones too", left);
	return EXIT_DONE;
}
