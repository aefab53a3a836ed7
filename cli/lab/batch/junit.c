/* A batch as JUnit XML: for each attempt, cases for its run, its check and each question. */
#include "cli/lab/batch/batch.h"

#include <inttypes.h>

#include "common/junit.h"
#include "proto/verdicts.h"

static json_t *case_of(const char *class, const char *name, const char *failure)
{
	return map_of("class", val_str(class), "name", val_str(name), "failure", val_str(failure));
}

static void add_cases(const struct attempt *attempt, json_t *cases)
{
	const struct attempt_result *result = &attempt->result;
	autofree char *class = xasprintf("%s #%" PRId64, attempt->task->name, attempt->repeat);
	autobuf struct buf run = { 0 }, check = { 0 };

	if (!result->map) {
		list_add(cases, case_of(class, "run", "the batch stopped before it"));
		return;
	}
	result_describe_run(result, &run);
	result_describe_check(result, &check);
	list_add(cases, case_of(class, "run", run.data));
	if (result->check)
		list_add(cases, case_of(class, "check", check.data));
	if (json_object_size(result->verdicts) > 0)
		verdicts_to_cases(result->verdicts, class, cases);
}

int batch_write_junit(const struct batch *batch, struct error *err)
{
	autojson json_t *cases = json_array();

	for (struct attempt *attempt = batch->attempts; attempt->task; attempt++)
		add_cases(attempt, cases);
	FOR_ITEMS(each, batch->flags.strict ? cases : NULL) {
		map_put(each, "failure", get_ref(each, "skipped"));
		json_object_del(each, "skipped");
	}
	return junit_write(batch->flags.junit, "ezaf batch", cases, err);
}
