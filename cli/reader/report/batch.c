/* The page for a batch's folder. */
#include "cli/reader/report/html.h"

#include <inttypes.h>

#include "cli/ledger/batch_results.h"
#include "cli/reader/report/story.h"
#include "common/io.h"

/* The ledger is the proof of a pass, and it may have come to harm since the batch graded it. */
static void withdraw_passes(json_t *row)
{
	const char *question;
	json_t *answer;

	map_put(row, "passed", json_false());
	json_object_foreach(json_object_get(row, "verdicts"), question, answer)
		if (streq(get_str(answer, "verdict"), "pass"))
			json_object_update_new(answer, map_of("verdict", val_str("unknown"),
							      "reason", get_ref(row, "flaw"),
							      "evidence", json_array()));
}

static json_t *row_of(struct page *page, const char *dir, json_t *attempt)
{
	static const char *const fields[] = { "task",  "repeat",   "run",    "model", "outcome",
					      "check", "verdicts", "passed", "totals" };
	autofree char *ledger = xasprintf("%s/%s", dir, get_str(attempt, "ledger") ?: "");
	json_t *row = json_object();
	struct error err;

	FOR_EACH(field, fields)
		if (!json_is_null(json_object_get(attempt, *field)))
			map_put(row, *field, get_ref(attempt, *field));
	if (!get_str(attempt, "ledger"))
		map_put(row, "flaw", val_str("it has no ledger"));
	else if (story_add(page, ledger, row, &err) < 0)
		map_put(row, "flaw", val_str(err.text));
	if (get_str(row, "flaw"))
		withdraw_passes(row);
	return row;
}

int page_add_batch(struct page *page, const char *dir, struct error *err)
{
	autofree char *path = xasprintf("%s/" BATCH_RESULTS, dir);
	autobuf struct buf text = { 0 };
	const char *key;
	json_t *attempt;

	int r = read_input(path, BATCH_RESULTS_MAX, &text, err);

	if (r < 0)
		return r == -ENOENT
			       ? fail_while(err, r, "give a run, a ledger, or a batch's folder")
			       : r;

	autojson json_t *attempts = batch_results_parse(&text, path, page->notices);
	json_object_foreach(attempts, key, attempt)
		list_add(page->rows, row_of(page, dir, attempt));
	return 0;
}

int page_write_batch(const char *dir, const char *path, struct error *err)
{
	autopage struct page page;

	page_init(&page);
	try(page_add_batch(&page, dir, err));
	return page_write(&page, path, err);
}
