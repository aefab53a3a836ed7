/* `ezaf trace`: a ledger's records, verified as they are read. */
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/ledger/runs.h"
#include "cli/reader/commands.h"
#include "cli/term/describe.h"
#include "cli/term/screen.h"
#include "proto/ledger.h"
#include "proto/pattern.h"

#define FOLLOW_PAUSE_US 50000
#define MARGIN "                          | "

static const char *word(json_t *record, const char *key)
{
	return get_str(record, key) ?: "-";
}

static void describe_header(struct buf *out, json_t *record)
{
	buf_printf(out, "run %s (%s) in %s, model %s, layers", word(record, "run"),
		   word(record, "mode"), word(record, "workspace"), word(record, "model"));
	FOR_ITEMS(layer, json_object_get(record, "layers"))
		buf_printf(out, " %s", json_string_value(layer) ?: "?");
}

static void describe_decision(struct buf *out, json_t *record)
{
	buf_puts(out, word(record, "action"));
	if (get_str(record, "handler"))
		buf_printf(out, ", to %s", get_str(record, "handler"));
	if (get_int(json_object_get(record, "rule"), "line", 0) > 0)
		buf_printf(out, ", by the rule at line %" PRId64,
			   get_int(json_object_get(record, "rule"), "line", 0));
	if (get_str(record, "scope"))
		buf_printf(out, ", approved (%s)", get_str(record, "scope"));
	if (json_object_get(record, "args")) {
		buf_puts(out, ", as ");
		describe_request(out, get_str(record, "effect"), json_object_get(record, "args"));
	}
}

static void describe_stream(struct buf *out, json_t *record)
{
	buf_puts(out, word(record, "stream"));
	if (get_int(record, "skipped", 0) > 0)
		buf_printf(out, ", after %" PRId64 " bytes that were not kept",
			   get_int(record, "skipped", 0));
}

static void describe_yield(struct buf *out, json_t *record)
{
	buf_printf(out, "%s %s", word(record, "outcome"), get_str(record, "reason") ?: "");
}

static void describe_end(struct buf *out, json_t *record)
{
	describe_totals(out, (struct end_record[]){ end_record_read(record) });
	if (get_str(record, "reason"))
		buf_printf(out, "\n%s", get_str(record, "reason"));
	FOR_ITEMS(change, json_object_get(record, "changes"))
		buf_printf(out, "\n%s %s", get_bool(change, "deleted") ? "deleted" : "changed",
			   word(change, "path"));
}

static void describe_release(struct buf *out, json_t *record)
{
	buf_printf(out, "%zu change(s) to %s, artifact %s",
		   json_array_size(json_object_get(record, "changes")),
		   get_str(record, "bundle") ?: word(record, "workspace"),
		   word(record, "artifact"));
}

static void describe_approval(struct buf *out, json_t *record)
{
	buf_printf(out, "%s %.12s", get_bool(record, "allow") ? "allows" : "denies",
		   word(record, "hash"));
}

static void describe_usual(struct buf *out, json_t *record)
{
	describe_record(out, (struct record[]){ record_read(record) });
}

static const struct {
	const char *type;
	void (*describe)(struct buf *out, json_t *record);
	enum style style;
} kinds[] = {
	{ "header", describe_header, STYLE_BOLD },
	{ "resume", describe_header, STYLE_BOLD },
	{ "request", describe_usual, STYLE_BOLD },
	{ "decision", describe_decision, STYLE_DIM },
	{ "output", describe_stream, STYLE_DIM },
	{ "input", describe_stream, STYLE_DIM },
	{ "result", describe_usual, STYLE_PLAIN },
	{ "denial", describe_usual, STYLE_YELLOW },
	{ "leak", describe_usual, STYLE_RED },
	{ "yield", describe_yield, STYLE_PLAIN },
	{ "end", describe_end, STYLE_BOLD },
	{ "release", describe_release, STYLE_BOLD },
	{ "approval", describe_approval, STYLE_PLAIN },
};

static void show(struct screen *screen, json_t *record, int64_t start_ms)
{
	autobuf struct buf line = { 0 };
	enum style style = STYLE_PLAIN;
	bool is_reply = streq(get_str(record, "effect"), "model.complete");
	size_t len;
	const char *text = get_bytes(is_reply && json_object_get(record, "value")
					     ? json_object_get(record, "value")
					     : record,
				     "text", &len);

	buf_printf(&line, "%5" PRId64 " %9.3f  %-8s ", get_int(record, "seq", 0),
		   ((double)get_int(record, "time_ms", 0) - (double)start_ms) / 1000,
		   word(record, "type"));
	if (get_str(record, "id"))
		buf_printf(&line, "#%s ", get_str(record, "id"));
	FOR_EACH(kind, kinds) {
		if (streq(kind->type, get_str(record, "type"))) {
			kind->describe(&line, record);
			style = kind->style;
		}
	}

	char *rest = line.data;
	screen_lines(screen, style, "", strsep(&rest, "\r\n"));
	screen_lines(screen, STYLE_PLAIN, MARGIN, rest ?: "");
	screen_stream(screen, STYLE_PLAIN, MARGIN, text, len);
	screen_break(screen);
}

static bool is_wanted(json_t *record, struct options *options)
{
	static const char *const filters[] = { "type", "effect", "id", "status" };

	FOR_EACH(name, filters) {
		json_t *patterns = json_object_get(options->map, *name);

		if (patterns &&
		    (!get_str(record, *name) || !patterns_match(patterns, get_str(record, *name))))
			return false;
	}
	return get_int(record, "seq", 0) >= get_int(options->map, "since", 0);
}

static bool is_being_written(FILE *file)
{
	bool locked = flock(fileno(file), LOCK_SH | LOCK_NB) < 0;

	flock(fileno(file), LOCK_UN);
	return locked;
}

/* As ledger_read(), but with `follow` it waits for as long as the ledger has a writer. */
static int next_record(struct ledger_reader *reader, bool follow, json_t **record,
		       struct error *err)
{
	for (bool last = !follow;; usleep(last ? 0 : FOLLOW_PAUSE_US)) {
		int r = try(ledger_read(reader, record, err));

		if (r > 0 || last || fseeko(reader->file, reader->sound, SEEK_SET) < 0)
			return r;
		last = !is_being_written(reader->file);
	}
}

static int print_records(FILE *file, struct options *options, struct error *err)
{
	bool json = options->json, follow = get_bool(options->map, "follow"), ended = false;
	struct ledger_reader reader;
	struct screen screen;
	int64_t start_ms = 0;
	json_t *record;

	screen_init(&screen, STDOUT_FILENO);
	while (follow && lseek(fileno(file), 0, SEEK_END) == 0 && is_being_written(file))
		usleep(FOLLOW_PAUSE_US);
	lseek(fileno(file), 0, SEEK_SET);
	try(ledger_read_begin(&reader, file, err));
	while (try(next_record(&reader, follow, &record, err)) > 0) {
		start_ms = start_ms ?: get_int(record, "time_ms", 0);
		ended = streq(get_str(record, "type"), "end") ||
			(ended && !streq(get_str(record, "type"), "resume"));
		if (is_wanted(record, options) && json)
			screen.broken = json_print(record) < 0;
		else if (is_wanted(record, options))
			show(&screen, record, start_ms);
		json_decref(record);
		if (screen.broken)
			return 0;
	}

	autojson json_t *head = hash_value(reader.chain.head);
	if (!ended || reader.torn)
		log_line("this ledger %s: the run is still going, or was killed",
			 reader.torn ? "stops inside a record" : "has no end record");
	else if (!json)
		log_line("the chain verifies; head %s", json_string_value(head));
	return 0;
}

static int trace(struct options *options, struct error *err)
{
	autofree char *path = NULL;

	try(ledger_find(options_operand(options, 0), &path, err));
	autofile FILE *file = fopen(path, "re");
	if (!file)
		return fail(err, -errno, "cannot open %s: %m. Give a run's id or a ledger's path",
			    path);
	return print_records(file, options, err) < 0 ? fail_while(err, -EIO, "%s", path) : 0;
}

int command_trace(struct options *options)
{
	struct error err;

	if (trace(options, &err) == 0)
		return EXIT_DONE;
	log_line("%s", err.text);
	return EXIT_FAILED;
}
