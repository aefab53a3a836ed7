#include "cli/reader/report/batch.h"

#include "cli/reader/report/ledger.h"
#include "common/io.h"
#include "proto/batch_results.h"
#include "proto/verdicts.h"

/* The ledger is the proof of a pass, and it may have come to harm since the batch graded it. */
static void withdraw_passes(json_t *row, json_t *verdicts, const char *flaw)
{
	const char *question;
	json_t *answer;

	map_put(row, "passed", json_false());
	json_object_foreach(verdicts, question, answer)
		if (streq(verdict_read(answer).verdict, "pass"))
			json_object_update_new(answer,
					       map_of("verdict", val_str("unknown"), "reason",
						      val_str(flaw), "evidence", json_array()));
}

static int add_ledger(struct report *report, size_t operand, const char *name, json_t *row,
		      struct error *err)
{
	if (!name)
		return fail(err, -ENOENT, "it has no ledger");

	autogiven struct given_file file = file_request(READER_ATTEMPT, operand, name);
	return report_add_ledger(report, &file, row, err);
}

static json_t *row_of(struct report *report, size_t operand, struct batch_result attempt)
{
	/* clang-format off */
	json_t *row = map_of(
		"task", val_str(attempt.task),
		"repeat", (attempt.repeat == NO_COUNT ? NULL : val_int(attempt.repeat)),
		"run", val_str(attempt.run),
		"model", val_str(attempt.model),
		"outcome", val_str(attempt.outcome),
		"check", json_incref(attempt.check),
		"verdicts", json_incref(attempt.verdicts),
		"passed", json_boolean(attempt.passed),
		"totals", json_incref(attempt.totals));
	/* clang-format on */
	struct error err;

	if (add_ledger(report, operand, attempt.ledger, row, &err) < 0)
		map_put(row, "flaw", val_str(err.text));
	if (report_row_read(row).flaw)
		withdraw_passes(row, attempt.verdicts, report_row_read(row).flaw);
	return row;
}

int report_add_batch(struct report *report, size_t operand, const struct given_file *results,
		     struct error *err)
{
	const char *path = results->reply.path, *key;
	autobuf struct buf text = { 0 };
	json_t *attempt;
	int r = file_check(results, err);

	if (r < 0)
		return r == -ENOENT
			       ? fail_while(err, r, "give a run, a ledger, or a batch's folder")
			       : r;
	r = read_all(results->fd, BATCH_RESULTS_MAX, &text);
	if (r == -EFBIG)
		return fail(err, r, "%s is longer than %zu MiB; shorten it", path,
			    BATCH_RESULTS_MAX / MiB);
	if (r < 0)
		return fail(err, r, "cannot read %s: %s", path, strerror(-r));

	autojson json_t *attempts = batch_results_parse(&text, path, report->notices);
	json_object_foreach(attempts, key, attempt)
		list_add(report->rows, row_of(report, operand, batch_result_read(attempt)));
	return 0;
}
