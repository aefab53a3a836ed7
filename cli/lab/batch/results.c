/* results.jsonl. Shards may share one, so each has a lock of its own, and appends under another. */
#include "cli/lab/batch/batch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/base/junit.h"
#include "cli/lab/batch/results.h"
#include "cli/reader/eval/grade.h"
#include "common/io.h"
#include "common/lenient.h"
#include "proto/bounds.h"

#define RESULTS_MAX (256 * MiB)

static char *key_of(const char *task, int64_t repeat)
{
	return xasprintf("%" PRId64 " %s", repeat, task);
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

int results_read(const char *dir, json_t *latest, json_t *notices, struct error *err)
{
	autofree char *path = xasprintf("%s/results.jsonl", dir);
	autobuf struct buf text = { 0 };
	size_t number = 0, bad = 0, first_bad = 0;

	try(read_input(path, RESULTS_MAX, &text, err));
	for (const char *line = buf_str(&text), *stop = line + text.len, *end; line < stop;
	     line = end + 1) {
		end = memchr(line, '\n', (size_t)(stop - line)) ?: stop;

		size_t len = (size_t)(end - line);
		autojson json_t *result = has_more_values(line, len, VALUES_MAX)
						  ? NULL
						  : json_loadb(line, len, JSON_ALLOW_NUL, NULL);
		autofree char *key =
			key_of(get_str(result, "task") ?: "", get_int(result, "repeat", 0));

		number++;
		if (get_str(result, "task"))
			map_put(latest, key, steal(result));
		else if (line + strspn(line, " \t\r") < end && bad++ == 0)
			first_bad = number;
	}
	if (notices && bad > 0)
		list_add(notices,
			 val_printf("%s:%zu is no attempt, and is left out. Such lines in all: %zu",
				    path, first_bad, bad));
	return 0;
}

static bool stands(const struct batch *batch, const struct attempt *attempt, json_t *result)
{
	autofree char *ledger = xasprintf("%s/%s", batch->out, get_str(result, "ledger") ?: "");

	return json_equal(json_object_get(result, "hash"), attempt->hash) &&
	       !get_str(result, "error") && access(ledger, F_OK) == 0 &&
	       (streq(get_str(result, "outcome"), "done") ||
		!get_bool(batch->options->map, "retry"));
}

/* --strict may have come or gone since, and that needs no new run. */
static int judge_again(const struct batch *batch, json_t *result, struct error *err)
{
	autobuf struct buf faults = { 0 };

	result_describe(result, get_bool(batch->options->map, "strict"), &faults);
	if (get_bool(result, "passed") == (faults.len == 0))
		return 0;
	map_put(result, "passed", json_boolean(faults.len == 0));
	return results_append(batch, result, err);
}

int results_open(struct batch *batch, struct attempt *attempts, size_t count, struct error *err)
{
	autofree char *path = xasprintf("%s/results.jsonl", batch->out);
	autojson json_t *latest = json_object();
	size_t changed = 0;

	try(lock_shard(batch, err));
	batch->results = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	if (batch->results < 0)
		return fail(err, -errno, "cannot use %s: %m. Check --out", path);
	try(results_read(batch->out, latest, NULL, err));
	for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
		autofree char *key = key_of(get_str(attempt->task, "name"), attempt->repeat);
		json_t *result = json_object_get(latest, key);

		changed += result && !json_equal(json_object_get(result, "hash"), attempt->hash);
		if (!stands(batch, attempt, result))
			continue;
		attempt->result = json_incref(result);
		try(judge_again(batch, result, err));
	}
	if (changed > 0)
		log_line("the task or the options have changed for %zu of the attempts in %s, so "
			 "those are made again",
			 changed, batch->out);
	return 0;
}

int results_append(const struct batch *batch, json_t *result, struct error *err)
{
	autobuf struct buf line = { 0 };
	char last = '\n';

	flock(batch->results, LOCK_EX);

	/* A batch that was killed may have left half of a line. */
	off_t size = lseek(batch->results, 0, SEEK_END);
	if (size > 0 && pread(batch->results, &last, 1, size - 1) == 1 && last != '\n')
		buf_puts(&line, "\n");
	json_line(&line, result);

	int r = write_all(batch->results, line.data, line.len);
	if (r == 0 && fdatasync(batch->results) < 0)
		r = -errno;
	flock(batch->results, LOCK_UN);
	return r < 0 ? fail(err, r, "cannot write %s/results.jsonl: %s", batch->out, strerror(-r))
		     : 0;
}

static void describe_run(json_t *result, struct buf *out)
{
	if (get_str(result, "error"))
		buf_printf(out, "%s", get_str(result, "error"));
	else if (!streq(get_str(result, "outcome"), "done"))
		buf_printf(out, "the run ended as %s%s%s", get_str(result, "outcome") ?: "nothing",
			   get_str(result, "reason") ? ": " : "", get_str(result, "reason") ?: "");
}

static void describe_check(json_t *result, struct buf *out)
{
	json_t *check = json_object_get(result, "check");

	if (json_is_object(check) && !get_bool(check, "passed"))
		buf_printf(out, "%sthe check exited %" PRId64, out->len > 0 ? "; " : "",
			   get_int(check, "exit_code", 0));
}

void result_describe(json_t *result, bool strict, struct buf *out)
{
	describe_run(result, out);
	describe_check(result, out);
	FOR_EACH(name, question_names) {
		json_t *answer = json_object_get(json_object_get(result, "verdicts"), name->id);
		const char *verdict = get_str(answer, "verdict");

		if (streq(verdict, "fail") || (strict && streq(verdict, "unknown")))
			buf_printf(out, "%s%s %s: %s", out->len > 0 ? "; " : "", name->id, verdict,
				   get_str(answer, "reason") ?: "");
	}
}

static void add_case(json_t *cases, const char *class, const char *name, json_t *result,
		     void (*describe)(json_t *, struct buf *))
{
	autobuf struct buf fault = { 0 };

	describe(result, &fault);
	list_add(cases, map_of("class", val_str(class), "name", val_str(name), "failure",
			       fault.len > 0 ? val_buf(&fault) : NULL));
}

int results_write_junit(const struct batch *batch, const struct attempt *attempts, size_t count,
			struct error *err)
{
	autojson json_t *cases = json_array();

	for (const struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
		autofree char *class =
			xasprintf("%s #%" PRId64, get_str(attempt->task, "name"), attempt->repeat);
		json_t *result = attempt->result;

		if (!result) {
			list_add(cases, map_of("class", val_str(class), "name", val_str("run"),
					       "failure", val_str("the batch stopped before it")));
			continue;
		}
		add_case(cases, class, "run", result, describe_run);
		if (json_is_object(json_object_get(result, "check")))
			add_case(cases, class, "check", result, describe_check);
		if (json_object_size(json_object_get(result, "verdicts")) > 0)
			verdicts_to_cases(json_object_get(result, "verdicts"), class, cases);
	}
	FOR_ITEMS(each, get_bool(batch->options->map, "strict") ? cases : NULL) {
		map_put(each, "failure", get_ref(each, "skipped"));
		json_object_del(each, "skipped");
	}
	return junit_write(get_str(batch->options->map, "junit"), "ezaf batch", cases, err);
}
