/* `ezaf batch`: which attempts there are, and how many go at once. See batch.h. */
#include "cli/base/exit_code.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/config/policy/choose.h"
#include "cli/lab/batch/batch.h"
#include "cli/lab/batch/tasks.h"
#include "cli/lab/commands.h"
#include "cli/ledger/saved.h"
#include "cli/reader/report/html.h"
#include "cli/term/screen.h"
#include "common/io.h"
#include "common/path.h"
#include "proto/ledger.h"

/* Each has up to three connections, of the 2,048 that a router gives one identity. */
#define JOBS_MAX 512
#define ATTEMPTS_MAX 1000000
#define USUAL_OUT "ezaf-batch"

struct schedule {
	struct batch batch;
	struct attempt *attempts;
	size_t count, next, jobs, running, done, passed;
	int64_t started_ms;
	int signal;           /* that stopped it */
	struct error failure; /* or what did */
	struct screen screen;
};

static int read_numbers(struct schedule *schedule, struct error *err)
{
	struct batch *batch = &schedule->batch;
	const char *shard = get_str(batch->options->map, "shard") ?: "0/1",
		   *slash = strchr(shard, '/');
	autofree char *index = xstrndup(shard, strcspn(shard, "/"));
	int64_t repeats = get_int(batch->options->map, "repeats", 1);

	if (!slash || !parse_uint(index, INT32_MAX, &batch->shard) ||
	    !parse_uint(slash + 1, INT32_MAX, &batch->shards) || batch->shard >= batch->shards)
		return fail(err, -EINVAL, "--shard takes I/N, with I from 0 to N - 1, as in 0/4");
	schedule->jobs =
		(size_t)get_int(batch->options->map, "jobs", get_int(batch->options->map, "j", 1));
	if (schedule->jobs < 1 || schedule->jobs > JOBS_MAX)
		return fail(err, -EINVAL, "--jobs takes 1 to %d", JOBS_MAX);
	if (repeats < 1 || repeats > REPEATS_MAX)
		return fail(err, -EINVAL, "--repeats takes 1 to %d", REPEATS_MAX);
	return 0;
}

static int choose_tasks(struct batch *batch, struct error *err)
{
	json_t *patterns = json_object_get(batch->options->map, "task");
	autojson json_t *all = json_array(), *used = json_object();

	if (!options_operand(batch->options, 0))
		return fail(err, -EINVAL, "name the tasks file, as in: ezaf batch tasks.yaml -j 4");
	try(tasks_load(options_operand(batch->options, 0), all, err));
	FOR_ITEMS(task, all) {
		bool chosen = !patterns;

		FOR_ITEMS(pattern, patterns) {
			if (fnmatch(json_string_value(pattern), get_str(task, "name"), 0) != 0)
				continue;
			chosen = true;
			json_object_set_nocheck(used, json_string_value(pattern), json_true());
		}
		list_add(batch->tasks, chosen ? json_incref(task) : NULL);
	}
	FOR_ITEMS(pattern, patterns)
		if (!json_object_get(used, json_string_value(pattern)))
			return fail(err, -EINVAL, "no task's name matches --task %s",
				    json_string_value(pattern));
	return 0;
}

/* An agent that could see the folder could read other attempts, and a stage would copy them. */
static int make_out(struct batch *batch, struct error *err)
{
	const char *given = get_str(batch->options->map, "out") ?: USUAL_OUT;
	bool is_new = access(given, F_OK) < 0;

	if (make_dirs(given, 0700) < 0 || !(batch->out = xrealpath(given)))
		return fail(err, -EINVAL, "cannot make %s: %m. Check --out", given);
	FOR_ITEMS(task, batch->tasks) {
		const char *workspace = get_str(task, "workspace");

		if (!workspace || !path_within(batch->out, workspace))
			continue;
		if (is_new)
			rmdir(batch->out);
		return fail(
			err, -EINVAL,
			"%s lies in the workspace of task \"%s\". Give --out a folder elsewhere",
			batch->out, get_str(task, "name"));
	}
	return 0;
}

/* More repeats of a task leave the earlier ones standing. */
static json_t *hash_of_task(const struct batch *batch, json_t *task)
{
	static const char *const settings[] = { "model", "thinking", "max-tokens",
						"chosen-policy" };
	autojson json_t *all = json_copy(task), *words = json_array();

	json_object_del(all, "repeats");
	attempt_flags(batch, task, FLAG_SETS(jail_flags, policy_flags), words);
	FOR_EACH(name, settings)
		list_add(words, get_ref(batch->options->map, *name));
	map_put(all, "words", steal(words));
	return hash_of(all);
}

/* Each task once, and then each again, so that a batch that is stopped early has a fair sample. */
static int list_attempts(struct schedule *schedule, struct error *err)
{
	struct batch *batch = &schedule->batch;
	autojson json_t *hashes = json_array();
	int64_t rounds = 0, total = 0;
	uint64_t place = 0;

	FOR_ITEMS(task, batch->tasks) {
		int64_t repeats =
			get_int(batch->options->map, "repeats", get_int(task, "repeats", 1));

		list_add(hashes, hash_of_task(batch, task));
		map_put(task, "repeats", val_int(repeats));
		rounds = MAX(rounds, repeats);
		total += repeats;
	}
	if (total > ATTEMPTS_MAX)
		return fail(err, -EINVAL, "a batch has up to %d attempts", ATTEMPTS_MAX);
	schedule->attempts = xcalloc((size_t)total + 1, sizeof *schedule->attempts);
	for (int64_t repeat = 1; repeat <= rounds; repeat++)
		FOR_ITEMS(task, batch->tasks)
			if (repeat <= get_int(task, "repeats", 1) &&
			    place++ % batch->shards == batch->shard)
				schedule->attempts[schedule->count++] = (struct attempt){
					task, repeat, json_incref(json_array_get(hashes, task_at))
				};
	return 0;
}

static void give_empty_workspaces(const struct batch *batch)
{
	autofree char *empty = xasprintf("%s/empty", batch->out);

	FOR_ITEMS(task, batch->tasks) {
		if (get_str(task, "workspace"))
			continue;
		make_dirs(empty, 0755);
		map_put(task, "workspace", val_str(empty));
	}
}

static void erase_progress(const struct schedule *schedule)
{
	if (schedule->screen.terminal && !streq(getenv("TERM"), "dumb"))
		write_all(STDERR_FILENO, "\r\033[K", 4);
}

static void show_progress(const struct schedule *schedule)
{
	int64_t seconds = (monotonic_ms() - schedule->started_ms) / 1000;

	erase_progress(schedule);
	if (schedule->screen.terminal && !streq(getenv("TERM"), "dumb"))
		dprintf(STDERR_FILENO, "%zu/%zu done, %zu failed, %zu %s, %" PRId64 ":%02" PRId64,
			schedule->done, schedule->count, schedule->done - schedule->passed,
			schedule->running, schedule->signal ? "stopping" : "running", seconds / 60,
			seconds % 60);
}

static void count_result(struct schedule *schedule, const struct attempt *attempt)
{
	schedule->done++;
	schedule->passed += get_bool(attempt->result, "passed");
	if (schedule->batch.options->json)
		json_print(attempt->result);
}

static void announce(struct schedule *schedule, const struct attempt *attempt)
{
	bool passed = get_bool(attempt->result, "passed");
	autobuf struct buf faults = { 0 };

	erase_progress(schedule);
	count_result(schedule, attempt);
	result_describe(attempt->result, get_bool(schedule->batch.options->map, "strict"), &faults);
	for (char *c = faults.data; c && (c = strchr(c, '\n'));)
		*c = ' ';

	autofree char *line =
		xasprintf("[%zu/%zu] %s %s #%" PRId64 "%s%s", schedule->done, schedule->count,
			  passed ? "pass" : "FAIL", get_str(attempt->task, "name"), attempt->repeat,
			  passed ? "" : ": ", buf_str(&faults));
	screen_lines(&schedule->screen, passed ? STYLE_GREEN : STYLE_RED, "", line);
}

static bool is_stopping(const struct schedule *schedule)
{
	return schedule->signal || *schedule->failure.text;
}

static void stop_workers(const struct schedule *schedule)
{
	for (size_t i = 0; i < schedule->next; i++)
		if (schedule->attempts[i].worker)
			kill(schedule->attempts[i].worker, SIGTERM);
}

static void give_up(struct schedule *schedule, const struct error *why)
{
	if (!is_stopping(schedule))
		stop_workers(schedule);
	schedule->failure = *why;
}

static void finish(struct schedule *schedule, struct attempt *attempt)
{
	struct error err;

	attempt->worker = 0;
	schedule->running--;
	attempt->result = attempt_result(&schedule->batch, attempt,
					 is_stopping(schedule) ? NULL : "it left no result");
	if (!attempt->result)
		return;
	announce(schedule, attempt);
	if (results_append(&schedule->batch, attempt->result, &err) < 0)
		give_up(schedule, &err);
}

static void reap(struct schedule *schedule)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
		if (pid == schedule->batch.vendor.pid)
			schedule->batch.vendor.pid = 0;
		if (pid == schedule->batch.service) {
			schedule->batch.service = 0;
			give_up(schedule,
				&(struct error){ "the services ended; see services.log" });
		}
		for (size_t i = schedule->next; i-- > 0;) {
			if (schedule->attempts[i].worker != pid)
				continue;
			finish(schedule, &schedule->attempts[i]);
			break;
		}
	}
}

static void start_more(struct schedule *schedule)
{
	struct error err;

	while (!is_stopping(schedule) && schedule->running < schedule->jobs &&
	       schedule->next < schedule->count) {
		struct attempt *attempt = &schedule->attempts[schedule->next++];

		if (attempt->result)
			continue;
		if (attempt_start(&schedule->batch, attempt, &err) < 0)
			give_up(schedule, &err);
		else
			schedule->running++;
	}
}

/* A second signal does not wait for the runs to end in order. */
static void run_all(struct schedule *schedule)
{
	static const int signals[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP };
	struct sigaction old;
	sigset_t awaited;

	sigemptyset(&awaited);
	/* Not SIGHUP under nohup. */
	FOR_EACH(each, signals)
		if (*each != SIGHUP ||
		    (sigaction(*each, NULL, &old) == 0 && old.sa_handler != SIG_IGN))
			sigaddset(&awaited, *each);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
	schedule->started_ms = monotonic_ms();
	for (start_more(schedule); schedule->running > 0; start_more(schedule)) {
		show_progress(schedule);

		int signal = sigtimedwait(&awaited, NULL, &(struct timespec){ 1 });
		if (signal > 0 && signal != SIGCHLD) {
			schedule->signal = signal;
			stop_workers(schedule);
		}
		reap(schedule);
	}
	erase_progress(schedule);
}

static int prepare(struct schedule *schedule, struct error *err)
{
	struct batch *batch = &schedule->batch;

	if (read_numbers(schedule, err) < 0 || choose_tasks(batch, err) < 0 ||
	    script_load(batch, err) < 0 || list_attempts(schedule, err) < 0 ||
	    make_out(batch, err) < 0)
		return -EINVAL;
	give_empty_workspaces(batch);
	try(results_open(batch, schedule->attempts, schedule->count, err));
	for (size_t i = 0; i < schedule->count; i++)
		if (schedule->attempts[i].result)
			count_result(schedule, &schedule->attempts[i]);
	if (schedule->done > 0)
		log_line("%zu of %zu attempts are in %s already", schedule->done, schedule->count,
			 batch->out);
	return schedule->done < schedule->count ? service_start(batch, err) : 0;
}

static int conclude(struct schedule *schedule)
{
	const struct batch *batch = &schedule->batch;
	autofree char *report = xasprintf("%s/report.html", batch->out);
	bool sound = !*schedule->failure.text;
	struct error err;

	if (!sound)
		log_line("%s", schedule->failure.text);
	if (get_str(batch->options->map, "junit") &&
	    results_write_junit(batch, schedule->attempts, schedule->count, &err) < 0) {
		log_line("%s", err.text);
		sound = false;
	}
	if (page_write_batch(batch->out, report, &err) < 0) {
		log_line("%s", err.text);
		sound = false;
	}
	log_line("%zu of %zu attempts passed. The report is %s", schedule->passed, schedule->done,
		 report);
	if (schedule->done < schedule->count)
		log_line("stopped with %zu left. The same command goes on from here",
			 schedule->count - schedule->done);
	if (schedule->signal)
		return EXIT_BY_SIGNAL + schedule->signal;
	return sound && schedule->passed == schedule->count ? EXIT_DONE : EXIT_FAILED;
}

int command_batch(struct options *options)
{
	static struct schedule schedule;
	struct error err;

	schedule.batch = (struct batch){ options, json_array(), .results = -1 };
	screen_init(&schedule.screen, STDERR_FILENO);

	int r = prepare(&schedule, &err);
	if (r >= 0)
		run_all(&schedule);
	service_stop(&schedule.batch);
	if (r >= 0)
		return conclude(&schedule);
	log_line("%s", err.text);
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}
