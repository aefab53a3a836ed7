/* One attempt at a task: its run, its grades and its check. */
#include "cli/lab/batch/batch.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/json.h"
#include "cli/base/places.h"
#include "cli/config/options.h"
#include "cli/config/policy/choose.h"
#include "cli/ledger/ledger_view.h"
#include "cli/ledger/runs.h"
#include "cli/ledger/saved.h"
#include "cli/reader/eval/grade.h"
#include "cli/session/workspace/workspace.h"
#include "cli/stage/copy.h"
#include "common/io.h"

#define RUN_MS (60 * 60 * 1000LL)
#define RESULT_MAX (16 * MiB)
#define LEDGER "run.ledger"
#define PLACEHOLDER "{prompt}"

char *attempt_file(const struct batch *batch, const struct attempt *attempt, const char *name)
{
	return xasprintf("%s/%s/%s", batch->out, attempt->dir, name);
}

static json_t *policy_of(const struct batch *batch, json_t *task)
{
	json_t *given = batch->options->given;

	return (get_str(given, "policy") ? NULL : json_object_get(task, "policy"))
		       ?: batch->options->chosen_policy;
}

/* Of two flags the later counts, so what the user typed outranks the task. */
void attempt_flags(const struct batch *batch, json_t *task, const struct flag *const *sets,
		   json_t *words)
{
	json_t *given = batch->options->given;

	if (!flag_sets_have(sets, policy_flags))
		flags_spell(sets, json_object_get(policy_of(batch, task), "jail"), words);
	flags_spell(sets, json_object_get(task, "options"), words);
	flags_spell(sets, given, words);
	if (get_str(given, "runner"))
		list_add(words, val_printf("--runner=%s", get_str(given, "runner")));
}

/* Nobody watches, so each run has some limit. */
static json_t *time_limit(const struct batch *batch, json_t *task)
{
	int64_t ms = get_int(json_object_get(policy_of(batch, task), "budget"), "time_ms", RUN_MS);

	return val_printf("--budget-time=%" PRId64 "ms", get_int(task, "timeout", ms));
}

static void add_cli(json_t *task, json_t *words)
{
	list_add(words, val_str("--"));
	FOR_ITEMS(item, json_object_get(task, "wrap")) {
		autobuf struct buf word = { 0 };
		const char *rest = json_string_value(item);

		for (const char *at; (at = strstr(rest, PLACEHOLDER));
		     rest = at + strlen(PLACEHOLDER))
			buf_printf(&word, "%.*s%s", (int)(at - rest), rest,
				   get_str(task, "prompt"));
		buf_puts(&word, rest);
		list_add(words, val_buf(&word));
	}
}

static int run_agent(const struct batch *batch, const struct attempt *attempt, const char *ledger,
		     const char *log, struct error *err)
{
	json_t *task = attempt->task, *given = batch->options->given;
	bool wraps = json_object_get(task, "wrap"), on_stdin = get_str(task, "prompt");
	const char *model = batch->script ? batch->options->model
					  : get_str(task, "model") ?: get_str(given, "model");
	autojson json_t *words = child_words(batch, wraps ? "wrap" : "run");
	autofree char *prompt = attempt_file(batch, attempt, "prompt.txt");
	size_t len;
	const char *text = get_bytes(task, "prompt", &len);

	list_add(words, time_limit(batch, task));
	attempt_flags(batch, task, FLAG_SETS(jail_flags, policy_flags, wrap_flags), words);
	flag_spell(flag_find(FLAG_SETS(model_flags), "context-tokens", err),
		   json_object_get(given, "context-tokens"), words);
	list_add(words, model ? val_printf("--model=%s", model) : NULL);
	list_add(words, get_bool(task, "canary") ? val_str("--canary") : NULL);
	list_add(words, val_str("--stage"));
	list_add(words, val_printf("--workspace=%s", get_str(task, "workspace")));
	list_add(words, val_printf("--ledger=%s", ledger));
	if (wraps)
		add_cli(task, words);
	FOR_ITEMS(word, json_object_get(task, "wrap"))
		on_stdin &= !strstr(json_string_value(word), PLACEHOLDER);
	if (on_stdin && replace_file(prompt, text, len) < 0)
		return fail(err, -errno, "cannot write %s: %m", prompt);
	return (wraps ? child_run_with_new_home : child_run)(words, on_stdin ? prompt : NULL, log,
							     log, err);
}

static void count_model(void *models, const struct record *typed)
{
	json_t *record = typed->map;
	ledger_view_count_model(models, (struct record[]){ record_read(record) });
}

/* So that the folder can be graded and shown on another machine. */
static void copy_delegates(const char *run, const char *dir)
{
	autofree char *place = place_runs(), *start = xasprintf("%s-", run);
	autodir DIR *runs = opendir(place);
	autoclose int to = open(dir, O_DIRECTORY | O_CLOEXEC);
	struct error unused;

	for (const char *name; runs && (name = tree_next(runs));)
		if (after_prefix(name, start))
			copy_tree(&(struct copy){ 0 }, dirfd(runs), name, to, name, &unused);
}

static int read_run(const char *ledger, json_t *task, json_t *result, struct error *err)
{
	autojson json_t *models = json_object();
	autoview struct ledger_view view = { count_model, models, .fd = -1 };
	json_t *verdicts = NULL;

	ledger_view_open(&view, ledger, LEDGER_READ, err);
	if (!run_id_valid(view.header.run))
		return -ENOENT;
	map_put(result, "run", val_str(view.header.run));
	if (streq(view.header.mode, "agent"))
		map_put(result, "model", val_str(view.settings.model));
	map_put(result, "model", ledger_view_model_called(&view, models));
	map_put(result, "outcome", val_str(ledger_view_state(&view)));
	map_put(result, "reason", val_str(view.end.reason));
	map_put(result, "head", hash_value(view.reader.chain.head));
	map_put(result, "totals", run_usage_totals(&view.usage));

	int r = grade_run(ledger, json_object_get(task, "expect"), &verdicts, err);
	map_put(result, "verdicts", verdicts);
	return r == 0 ? 0 : -EBADMSG;
}

static int keep_changes(const struct batch *batch, const struct attempt *attempt, const char *run,
			const char *log, struct error *err)
{
	autofree char *patch = attempt_file(batch, attempt, "changes.patch");
	autojson json_t *words = child_words(batch, "diff");

	if (!run_has_unreleased(run))
		return 0;
	list_add(words, val_str(run));
	if (try(child_run(words, NULL, patch, log, err)) == 0)
		return 0;
	child_last_words(log, err);
	return fail_while(err, -EIO, "cannot save the changes");
}

static int perform(const struct batch *batch, const struct attempt *attempt, json_t *result,
		   struct error *err)
{
	autofree char *ledger = attempt_file(batch, attempt, LEDGER),
		      *log = attempt_file(batch, attempt, "run.log"),
		      *dir = attempt_file(batch, attempt, ".");

	try(run_agent(batch, attempt, ledger, log, err));

	int r = read_run(ledger, attempt->task, result, err);
	const char *run = get_str(result, "run");
	if (!run) {
		child_last_words(log, err);
		return r;
	}
	map_put(result, "ledger", val_printf("%s/" LEDGER, attempt->dir));
	copy_delegates(run, dir);
	try(r);
	if (streq(get_str(result, "outcome"), "aborted"))
		return fail(err, -EIO, "%s", get_str(result, "reason") ?: "the run was aborted");
	try(keep_changes(batch, attempt, run, log, err));
	if (!get_str(attempt->task, "check"))
		return 0;
	if ((r = check_run(batch, attempt, run, err)) < 0)
		return fail_while(err, r, "the check did not run");
	map_put(result, "check", map_of("passed", json_boolean(r == 0), "exit_code", val_int(r)));
	return 0;
}

static json_t *result_new(const struct attempt *attempt)
{
	/* clang-format off */
	return map_of(
		"task", get_ref(attempt->task, "name"),
		"repeat", val_int(attempt->repeat),
		"run", json_null(),
		"ledger", json_null(),
		"model", json_null(),
		"outcome", val_str("error"),
		"check", json_null(),
		"verdicts", json_object(),
		"passed", json_false(),
		"totals", json_object(),
		"folder", val_str(attempt->dir),
		"hash", json_incref(attempt->hash));
	/* clang-format on */
}

static int work(const struct batch *batch, const struct attempt *attempt)
{
	autofree char *path = attempt_file(batch, attempt, ATTEMPT_RESULT);
	autojson json_t *result = result_new(attempt);
	autobuf struct buf line = { 0 }, faults = { 0 };
	struct error err;

	if (perform(batch, attempt, result, &err) < 0)
		map_put(result, "error", val_str(err.text));
	if (get_str(result, "run") &&
	    (worker_is_stopped() ||
	     !(get_bool(batch->options->map, "keep-stages") || get_str(result, "error"))))
		workspace_discard(get_str(result, "run"));
	if (worker_is_stopped())
		return EXIT_FAILED;
	result_describe(result, get_bool(batch->options->map, "strict"), &faults);
	map_put(result, "passed", json_boolean(faults.len == 0));
	json_line(&line, result);
	return replace_file(path, line.data, line.len) < 0 ? EXIT_FAILED : EXIT_DONE;
}

/* A new one each time, so that an earlier line in results.jsonl keeps its ledger. */
static int make_folder(const struct batch *batch, struct attempt *attempt, struct error *err)
{
	autofree char *name = xstrdup(get_str(attempt->task, "name"));

	for (char *c = name; *c; c++)
		*c = isalnum((uint8_t)*c) || *c == '-' || (*c == '.' && c > name) ? *c : '_';

	autofree char *parent = xasprintf("%s/attempts/%s", batch->out, name);
	make_dirs(parent, 0700);
	for (unsigned again = 1;; again++) {
		autofree char *suffix = again > 1 ? xasprintf("-%u", again) : xstrdup("");
		autofree char *path =
			xasprintf("%s/%" PRId64 "%s", parent, attempt->repeat, suffix);

		if (mkdir(path, 0700) == 0) {
			attempt->dir = xstrdup(path + strlen(batch->out) + 1);
			return 0;
		}
		if (errno != EEXIST)
			return fail(err, -errno, "cannot make %s: %m", path);
	}
}

int attempt_start(const struct batch *batch, struct attempt *attempt, struct error *err)
{
	pid_t parent = getpid();

	try(make_folder(batch, attempt, err));

	pid_t worker = fork();
	if (worker < 0)
		return fail(err, -errno, "cannot start an attempt: %m. Lower --jobs");
	if (worker == 0) {
		worker_begin(parent);
		_exit(work(batch, attempt));
	}
	attempt->worker = worker;
	return 0;
}

json_t *attempt_result(const struct batch *batch, const struct attempt *attempt, const char *why)
{
	autofree char *path = attempt_file(batch, attempt, ATTEMPT_RESULT);
	autobuf struct buf line = { 0 };

	read_file(AT_FDCWD, path, RESULT_MAX, &line);

	json_t *result = json_loadb(buf_str(&line), line.len, JSON_ALLOW_NUL, NULL);
	if (!result && why)
		map_put(result = result_new(attempt), "error", val_str(why));
	return result;
}
