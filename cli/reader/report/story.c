#include "cli/reader/report/story.h"

#include <inttypes.h>

#include "cli/ledger/ledger_view.h"
#include "cli/ledger/runs.h"
#include "cli/session/workspace/workspace.h"
#include "cli/term/describe.h"
#include "common/text.h"

/* A browser has to hold all of the page, so the larger that gets, the less is kept of a text. */
#define ROOMY_PAGE (64 * MiB)
#define ROOMY_TEXT_MAX (256 * KiB)
#define TIGHT_TEXT_MAX ((size_t)256)
#define FULL_PAGE (192 * MiB)
#define PATCH_MAX (8 * MiB)
#define TASK_MAX (4 * KiB)
#define DEPTH_MAX 8

struct telling {
	struct page *page;
	json_t *included; /* the ids of all delegates so far, so that none is told twice */
	int depth;
	json_t *delegates; /* of this run, by id: the head that it recorded */
	json_t *clues;  /* for a run without a task: its first `prompt`, and its first `command` */
	json_t *models; /* by name: how often a wrapped CLI called it */
};

static json_t *clip(json_t *string, void *context)
{
	size_t len = json_string_length(string), max = *(size_t *)context;
	autobuf struct buf text = { 0 };

	if (len <= max)
		return json_incref(string);
	buf_add(&text, json_string_value(string), utf8_whole(json_string_value(string), max));
	buf_printf(&text, "\n[%zu more bytes are left out of this page]\n", len - text.len);
	return val_buf(&text);
}

/* The last message with the role `user`, wherever a vendor's format keeps it. */
static json_t *last_user_message(json_t *value)
{
	json_t *found = NULL, *member;
	const char *key;

	if (streq(get_str(value, "role"), "user"))
		return value;
	FOR_ITEMS(item, value)
		found = last_user_message(item) ?: found;
	json_object_foreach(value, key, member)
		found = last_user_message(member) ?: found;
	return found;
}

static json_t *prompt_of(json_t *args)
{
	json_t *message = last_user_message(args);
	json_t *content = json_object_get(message, "content") ?: json_object_get(message, "parts");
	json_t *text = content;

	FOR_ITEMS(part, content)
		text = json_object_get(part, "text") ?: text;
	return json_is_string(text) ? json_incref(text) : NULL;
}

/* A model's request repeats what the page has elsewhere, and its signed reasoning is opaque. */
static void trim_model_call(json_t *record)
{
	json_t *args = json_object_get(record, "args");

	if (args)
		map_put(record, "args",
			map_of("model", get_ref(args, "model"), "prompt", prompt_of(args)));
	json_object_del(json_object_get(record, "value"), "reasoning");
	json_object_del(json_object_get(record, "value"), "conversation");
}

/* The page has the same words for a record as the terminal. */
static json_t *in_words(json_t *record)
{
	autobuf struct buf words = { 0 };

	describe_record(&words, (struct record[]){ record_read(record) });
	return words.len > 0 ? val_buf(&words) : NULL;
}

static void gather_clues(struct telling *telling, json_t *request)
{
	json_t *args = json_object_get(request, "args");
	bool calls_model = streq(get_str(request, "effect"), "model.complete");

	json_object_update_missing_new(
		telling->clues,
		map_of("prompt", calls_model ? get_ref(args, "prompt") : NULL, "command",
		       json_object_get(args, "argv") ? get_ref(request, "words") : NULL));
	ledger_view_count_model(telling->models, (struct record[]){ record_read(request) });
}

static void on_record(void *context, const struct record *typed)
{
	json_t *record = typed->map;
	struct telling *telling = context;
	struct page *page = telling->page;
	size_t max = page->data.len < ROOMY_PAGE ? ROOMY_TEXT_MAX : TIGHT_TEXT_MAX;
	json_t *value = json_object_get(record, "value");
	autojson json_t *worded = json_copy(record);

	if (streq(get_str(record, "effect"), "agent.delegate") &&
	    run_id_valid(get_str(value, "run")))
		map_put(telling->delegates, get_str(value, "run"),
			val_str(get_str(value, "head") ?: ""));
	map_put(worded, "words", in_words(record));
	json_object_del(worded, "streams");

	autojson json_t *shown = val_map_strings(worded, clip, &max);
	if (streq(get_str(record, "effect"), "model.complete"))
		trim_model_call(shown);
	if (streq(get_str(record, "type"), "request"))
		gather_clues(telling, shown);
	page_add_json(page, shown);
	buf_puts(&page->data, ",");
}

static void add_patch(const char *run, json_t *rest)
{
	autobuf struct buf patch = { 0 };
	struct error err;

	if (workspace_changes(run, &patch, &err) < 0) {
		map_put(rest, "patch_flaw", val_str(err.text));
		return;
	}
	if (patch.len > PATCH_MAX) {
		const char *last = memrchr(patch.data, '\n', PATCH_MAX);

		buf_truncate(&patch, last ? (size_t)(last - patch.data) : 0);
		map_put(rest, "patch_flaw", val_str("the patch is too large. Use ezaf diff"));
	}
	map_put(rest, "patch", val_buf(&patch));
}

static int tell(struct telling *telling, const char *run, const char *head, json_t *about,
		struct error *err);

/* By id, each one's `story` and `flaw`. */
static json_t *tell_delegates(const struct telling *parent, const char *path)
{
	json_t *delegates = json_object(), *head;
	const char *id;

	json_object_foreach(parent->delegates, id, head) {
		autofree char *ledger = ledger_view_find_delegate(path, id);
		struct telling telling = { parent->page, parent->included, parent->depth + 1 };
		json_t *about = json_object();
		struct error err;

		map_put(delegates, id, about);
		if (telling.depth > DEPTH_MAX || json_object_get(telling.included, id))
			continue;
		map_put(telling.included, id, json_true());
		if (tell(&telling, ledger, json_string_value(head), about, &err) < 0)
			map_put(about, "flaw", val_str(err.text));
	}
	return delegates;
}

/* A delegate's work is part of its parent's. */
static void inherit_flaw(json_t *about)
{
	const char *id;
	json_t *delegate;

	json_object_foreach(json_object_get(about, "delegates"), id, delegate)
		if (get_str(delegate, "flaw") && !get_str(about, "flaw"))
			map_put(about, "flaw",
				val_printf("delegate %s: %s", id, get_str(delegate, "flaw")));
}

static void summarise(const struct telling *telling, const struct ledger_view *view, bool damaged,
		      json_t *about)
{
	json_t *header = view->header.map;
	bool is_command = streq(get_str(header, "mode"), "exec") || json_object_get(header, "cli");
	const char *task = get_str(header, "task") ?: get_str(telling->clues, "prompt");
	json_t *called = json_object_get(header, "cli")
				 ? ledger_view_model_called(view, telling->models)
				 : NULL;
	size_t max = TASK_MAX;
	/* clang-format off */
	autojson json_t *summary = map_of(
		"run", get_ref(header, "run"),
		"task", val_str(task ?: is_command ? get_str(telling->clues, "command") : NULL),
		"model", called ?: val_str(view->settings.model),
		"outcome", val_str(damaged ? "damaged" : ledger_view_state(view)),
		"totals", run_usage_totals(&view->usage));
	/* clang-format on */

	json_object_update_missing_new(about, val_map_strings(summary, clip, &max));
}

/* A story is a list of records, and then of what else is known of the run. */
static int tell(struct telling *telling, const char *run, const char *head, json_t *about,
		struct error *err)
{
	autoview struct ledger_view view = { on_record, telling };
	autojson json_t *delegates = json_object(), *clues = json_object(), *models = json_object();
	struct page *page = telling->page;
	size_t start = page->data.len;

	telling->delegates = delegates;
	telling->clues = clues;
	telling->models = models;
	buf_printf(&page->data, "<script type=\"application/json\" id=\"story-%" PRId64 "\">[",
		   page->stories);

	int r = ledger_view_open(&view, run, LEDGER_READ, err);
	if (!view.header.map || start > FULL_PAGE)
		buf_truncate(&page->data, start);
	if (!view.header.map)
		return r;
	summarise(telling, &view, r < 0, about);
	if (r == 0 && view.running)
		map_put(about, "flaw", val_str("the run is still going"));
	else if (r < 0 || ledger_view_check_whole(&view, head, err) < 0)
		map_put(about, "flaw", val_str(err->text));
	if (start > FULL_PAGE)
		return 0;

	autojson json_t *rest =
		map_of("path", val_str(view.path), "head", hash_value(view.reader.chain.head));
	const char *id = view.header.run;
	if (view.settings.staged && run_id_valid(id) && run_has_unreleased(id))
		add_patch(id, rest);
	page_add_json(page, rest);
	buf_puts(&page->data, "]</script>\n");
	map_put(about, "story", val_int(page->stories++));
	map_put(about, "delegates", tell_delegates(telling, view.path));
	inherit_flaw(about);
	return 0;
}

int story_add(struct page *page, const char *run, json_t *row, struct error *err)
{
	autojson json_t *included = json_object();

	return tell(&(struct telling){ page, included }, run, NULL, row, err);
}
