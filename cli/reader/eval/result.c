/*
 * What a run's --result takes from its ledger, and whether it met --expect. It is read from the
 * file, since a bundle's record follows the end, and a lost router sends no totals.
 */
#include "cli/reader/commands.h"
#include "cli/reader/eval/grade.h"
#include "proto/pack.h"

static json_t *usage_of(const struct totals *totals)
{
	json_t *usage = json_object();

#define PUT(kind, name) map_put(usage, #name, val_int(totals->name));
	TOTALS_FIELDS(PUT)
	json_object_del(usage, "messages");
	return usage;
}

static void note_bundle(void *context, const struct record *record)
{
	char **artifact = context;

	if (record->type == RECORD_RESUME)
		free(steal(*artifact));
	if (record->release.bundle && record->release.artifact) {
		free(*artifact);
		*artifact = xstrdup(record->release.artifact);
	}
}

static int save_result(const struct reader_job *job, json_t **verdicts, struct error *err)
{
	autogiven struct given_file file = file_request(READER_RUN, 0, NULL);
	autofree char *artifact = NULL;
	autoview struct ledger_view view = { note_bundle, (void *)&artifact };
	autobuf struct buf packed = { 0 };

	try(file_read_ledger(&file, &view, err));
	try(grade_run(&file, job->expect, verdicts, err));

	/* clang-format off */
	autojson json_t *result = map_of(
		"artifact", val_str(artifact),
		"model", val_str(view.settings.model),
		"head", hash_value(view.reader.chain.head),
		"usage", usage_of(&view.usage.totals),
		"verdicts", json_incref(*verdicts));
	/* clang-format on */
	try(pack_value(result, &packed, err));
	return document_save(&packed, NULL, err);
}

int command_result(const struct reader_job *job)
{
	autojson json_t *verdicts = NULL;
	struct error err;

	if (save_result(job, &verdicts, &err) < 0) {
		log_line("cannot grade the run: %s", err.text);
		return EXIT_FAILED;
	}
	if (!job->expect)
		return EXIT_DONE;
	FOR_EACH(question, question_names) {
		struct verdict answer = verdict_read(json_object_get(verdicts, question->id));

		if (streq(answer.verdict, "fail"))
			log_line("%s fails, %s: %s", question->id, question->title, answer.reason);
	}
	return verdicts_count(verdicts, "fail") == 0 ? EXIT_DONE : EXIT_FAILED;
}
