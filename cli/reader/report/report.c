/* `ezaf report`. */
#include "cli/base/exit_code.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/config/expect.h"
#include "cli/config/options.h"
#include "cli/ledger/runs.h"
#include "cli/reader/commands.h"
#include "cli/reader/eval/grade.h"
#include "cli/reader/report/story.h"
#include "proto/ledger.h"

static bool is_folder(const char *path)
{
	struct stat info;

	return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Among many, a file without one sound record gets a row that says so. */
static int add_run(struct page *page, const char *run, json_t *expect, bool alone,
		   struct error *err)
{
	autofree char *path = NULL;
	autojson json_t *row = json_object();
	json_t *verdicts = NULL;

	try(ledger_find(run, &path, err));

	int r = story_add(page, path, row, err);
	if (r < 0 && (alone || r != -EBADMSG))
		return r;
	if (r < 0)
		json_object_update_new(row, map_of("run", val_str(path), "outcome",
						   val_str("damaged"), "flaw", val_str(err->text)));

	bool whole = try(grade_run(path, expect, &verdicts, err)) == 0;
	if (!whole && !get_str(row, "flaw"))
		map_put(row, "flaw", val_str(err->text));
	map_put(row, "verdicts", verdicts);
	map_put(row, "passed",
		json_boolean(whole && streq(get_str(row, "outcome"), "done") &&
			     verdicts_count(verdicts, "fail") == 0));
	list_add(page->rows, steal(row));
	return 0;
}

static char *default_path(const struct page *page)
{
	const char *run = get_str(json_array_get(page->rows, 0), "run");
	autofree char *fresh = run_id_new();

	if (!isatty(STDOUT_FILENO))
		return xstrdup("-");
	return json_array_size(page->rows) == 1 && run_id_valid(run)
		       ? xasprintf("ezaf-%s.html", run)
		       : xasprintf("ezaf-report-%s.html", fresh);
}

static int report(struct options *options, json_t *expect, struct error *err)
{
	const char *output = get_str(options->map, "output");
	autopage struct page page;

	page_init(&page);
	for (size_t i = 0; i == 0 || options_operand(options, i); i++) {
		const char *run = options_operand(options, i);

		try(is_folder(run)
			    ? page_add_batch(&page, run, err)
			    : add_run(&page, run, expect, !options_operand(options, 1), err));
		if (is_folder(run) && options->expect)
			log_line("%s keeps the verdicts of its batch, whatever --expect says", run);
	}
	FOR_ITEMS(notice, page.notices)
		log_line("%s", json_string_value(notice));
	FOR_ITEMS(row, page.rows)
		if (get_str(row, "flaw"))
			log_line("run %s is shown as far as it is sound: %s",
				 get_str(row, "run") ?: get_str(row, "task"), get_str(row, "flaw"));

	autofree char *path = output ? xstrdup(output) : default_path(&page);
	try(page_write(&page, path, err));

	autofree char *real = xrealpath(path);
	if (!output && !streq(path, "-"))
		log_line("wrote %s", real ?: path);
	return 0;
}

int command_report(struct options *options)
{
	autojson json_t *expect = json_object();
	struct error err;
	int code = expect_load(options->expect, expect, &err) < 0 ? EXIT_USAGE
		   : report(options, expect, &err) < 0            ? EXIT_FAILED
								  : EXIT_DONE;

	if (code != EXIT_DONE)
		log_line("%s", err.text);
	return code;
}
