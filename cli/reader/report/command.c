/* `ezaf report`. */
#include "cli/reader/commands.h"
#include "cli/reader/eval/grade.h"
#include "cli/reader/report/batch.h"
#include "cli/reader/report/ledger.h"

/* Among many, a file without one sound record gets a row that says so. */
static int add_run(struct report *report, const struct reader_job *job, size_t operand,
		   struct error *err)
{
	autogiven struct given_file file = file_request(READER_RUN, operand, NULL);
	autojson json_t *row = json_object();
	json_t *verdicts = NULL;
	int r = report_add_ledger(report, &file, row, err);

	if (r < 0 && (json_array_size(job->operands) <= 1 || r != -EBADMSG))
		return r;
	if (r < 0)
		json_object_update_new(row, map_of("run", val_str(file.reply.path), "outcome",
						   val_str("damaged"), "flaw", val_str(err->text)));

	bool whole = try(grade_run(&file, job->expect, &verdicts, err)) == 0;
	struct report_row so_far = report_row_read(row);
	if (!whole && !so_far.flaw)
		map_put(row, "flaw", val_str(err->text));
	map_put(row, "verdicts", verdicts);
	map_put(row, "passed",
		json_boolean(whole && streq(so_far.outcome, "done") &&
			     verdicts_count(verdicts, "fail") == 0));
	list_add(report->rows, steal(row));
	return 0;
}

static int add_operand(struct report *report, const struct reader_job *job, size_t operand,
		       struct error *err)
{
	autogiven struct given_file results = file_request(READER_RESULTS, operand, NULL);

	if (results.reply.code == -ENOTDIR)
		return add_run(report, job, operand, err);
	try(report_add_batch(report, operand, &results, err));
	if (job->expect)
		log_line("%s keeps the verdicts of its batch, whatever --expect says",
			 list_str(job->operands, operand));
	return 0;
}

static int write_report(const struct reader_job *job, struct error *err)
{
	autoreport struct report report;
	struct buf html = { 0 };

	report_init(&report);
	for (size_t i = 0; i < MAX(json_array_size(job->operands), 1); i++)
		try(add_operand(&report, job, i, err));
	FOR_ITEMS(notice, report.notices)
		log_line("%s", json_string_value(notice));
	FOR_ITEMS(item, report.rows) {
		struct report_row row = report_row_read(item);

		if (row.flaw)
			log_line("run %s is shown as far as it is sound: %s", row.run ?: row.task,
				 row.flaw);
	}

	json_t *only = json_array_size(report.rows) == 1 ? json_array_get(report.rows, 0) : NULL;
	report_render(&report, &html);
	return document_save(&html, report_row_read(only).run, err);
}

int command_report(const struct reader_job *job)
{
	struct error err;

	if (write_report(job, &err) == 0)
		return EXIT_DONE;
	log_line("%s", err.text);
	return EXIT_FAILED;
}
