/* results.jsonl. Shards may share one, so each has a lock of its own, and appends under another. */
#include "cli/lab/batch/batch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "common/io.h"
#include "proto/verdicts.h"

json_t *result_encode(const struct attempt_result *result)
{
	/* clang-format off */
	return map_of(
		"task", val_str(result->task),
		"repeat", val_int(result->repeat),
		"run", val_str(result->run) ?: json_null(),
		"ledger", val_str(result->ledger) ?: json_null(),
		"model", val_str(result->model) ?: json_null(),
		"outcome", val_str(result->outcome),
		"check", json_incref(result->check) ?: json_null(),
		"verdicts", json_incref(result->verdicts) ?: json_object(),
		"passed", json_boolean(result->passed),
		"totals", json_incref(result->totals) ?: json_object(),
		"folder", val_str(result->folder),
		"hash", val_str(result->hash),
		"reason", val_str(result->reason),
		"head", val_str(result->head),
		"error", val_str(result->error));
	/* clang-format on */
}

void result_describe_run(const struct attempt_result *result, struct buf *out)
{
	if (result->error)
		buf_puts(out, result->error);
	else if (!streq(result->outcome, "done"))
		buf_printf(out, "the run ended as %s%s%s", result->outcome ?: "nothing",
			   result->reason ? ": " : "", result->reason ?: "");
}

void result_describe_check(const struct attempt_result *result, struct buf *out)
{
	struct check_result check = check_result_read(result->check);

	if (check.map && !check.passed)
		buf_printf(out, "%sthe check exited %" PRId64, out->len > 0 ? "; " : "",
			   check.exit_code);
}

void result_describe(const struct attempt_result *result, bool strict, struct buf *out)
{
	result_describe_run(result, out);
	result_describe_check(result, out);
	FOR_EACH(question, question_names) {
		struct verdict answer =
			verdict_read(json_object_get(result->verdicts, question->id));

		if (streq(answer.verdict, "fail") || (strict && streq(answer.verdict, "unknown")))
			buf_printf(out, "%s%s %s: %s", out->len > 0 ? "; " : "", question->id,
				   answer.verdict, answer.reason ?: "");
	}
}

bool result_passes(const struct attempt_result *result, bool strict)
{
	autobuf struct buf faults = { 0 };

	result_describe(result, strict, &faults);
	return !result->error && faults.len == 0;
}

int results_append(const struct batch *batch, const struct attempt_result *result,
		   struct error *err)
{
	autobuf struct buf line = { 0 };
	char last = '\n';

	flock(batch->results, LOCK_EX);

	/* A batch that was killed may have left half of a line. */
	off_t size = lseek(batch->results, 0, SEEK_END);
	if (size > 0 && pread(batch->results, &last, 1, size - 1) == 1 && last != '\n')
		buf_puts(&line, "\n");
	json_line(&line, result->map);

	int r = write_all(batch->results, line.data, line.len);
	if (r == 0 && fdatasync(batch->results) < 0)
		r = -errno;
	flock(batch->results, LOCK_UN);
	return r < 0 ? fail(err, r, "cannot write %s/" BATCH_RESULTS ": %s", batch->out,
			    strerror(-r))
		     : 0;
}

/* It is held until the last worker has gone. */
static int lock_shard(const struct batch *batch, struct error *err)
{
	autofree char *path =
		xasprintf("%s/.lock-%" PRIu64 "-%" PRIu64, batch->out, batch->shard, batch->shards);
	autoclose int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		log_line("waiting for another batch to finish with %s", batch->out);
	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return fail(err, -errno, "cannot lock %s: %m. Check --out", path);
	return steal_fd(fd);
}

static bool still_counts(const struct batch *batch, const struct attempt_result *result)
{
	autofree char *ledger = xasprintf("%s/%s", batch->out, result->ledger ?: "");

	return !result->error && access(ledger, F_OK) == 0 &&
	       (streq(result->outcome, "done") || !batch->flags.retry);
}

/* --strict may have come or gone since, and that needs no new run. */
static int judge_again(const struct batch *batch, struct attempt_result *result, struct error *err)
{
	if (result->passed == result_passes(result, batch->flags.strict))
		return 0;
	result->passed = !result->passed;
	map_put(result->map, "passed", json_boolean(result->passed));
	return results_append(batch, result, err);
}

int results_open(struct batch *batch, struct error *err)
{
	autofree char *path = xasprintf("%s/" BATCH_RESULTS, batch->out);
	autobuf struct buf text = { 0 };
	size_t changed = 0;

	try(lock_shard(batch, err));
	batch->results = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (batch->results < 0)
		return fail(err, -errno, "cannot use %s: %m. Check --out", path);
	try(read_input(path, BATCH_RESULTS_MAX, &text, err));

	autojson json_t *latest = batch_results_parse(&text, path, NULL);
	for (struct attempt *attempt = batch->attempts; attempt->task; attempt++) {
		autofree char *key = batch_result_key(attempt->task->name, attempt->repeat);
		struct attempt_result earlier = attempt_result_read(json_object_get(latest, key));
		bool is_same = streq(earlier.hash, attempt->hash);

		changed += earlier.map && !is_same;
		if (!is_same || !still_counts(batch, &earlier))
			continue;
		schema_keep(&attempt->result, earlier);
		try(judge_again(batch, &attempt->result, err));
	}
	if (changed > 0)
		log_line("the task or the options have changed for %zu of the attempts in %s, so "
			 "those are made again",
			 changed, batch->out);
	return 0;
}
