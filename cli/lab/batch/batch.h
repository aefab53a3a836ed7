/*
 * `ezaf batch`. The first process starts the services, and forks a worker for each attempt. A
 * worker runs `ezaf` for the agent and then for the check, and leaves a result in the attempt's
 * folder. Only the first process appends to results.jsonl.
 */
#pragma once

#include <sys/types.h>

#include "cli/config/options.h"
#include "cli/lab/demo/vendor.h"

struct batch {
	struct options *options;
	json_t *tasks;  /* see tasks.h */
	json_t *script; /* see script.c; or NULL */
	char *out;      /* a real path */
	uint64_t shard, shards;

	const char *connect;
	char *scratch; /* the folder of the services, if they are the batch's own */
	pid_t service;
	struct scripted_vendor vendor;

	int results;
};

struct attempt {
	json_t *task;
	int64_t repeat;
	json_t *hash;   /* of all that decides what is run, and how it is graded */
	json_t *result; /* its line in results.jsonl, or NULL */
	char *dir;      /* from `out` */
	pid_t worker;
};

#define ATTEMPT_RESULT "result.json"

/* script.c: --script. */
int script_load(struct batch *batch, struct error *err);
/* Starts the scripted vendor, and points the options at it. */
int script_start(struct batch *batch, struct error *err);

/* service.c: returns once the services, the batch's own or those of --connect, can take a run. */
int service_start(struct batch *batch, struct error *err);
void service_stop(struct batch *batch);

/* attempt.c: the whole path of a file in its folder. */
char *attempt_file(const struct batch *batch, const struct attempt *attempt, const char *name);
/* The task's and the user's flags of `groups`. Without FOR_POLICY, also the policy's `jail:`. */
void attempt_flags(const struct batch *batch, json_t *task, const struct flag *const *sets,
		   json_t *words);
/* Makes the attempt's folder, and starts its worker. */
int attempt_start(const struct batch *batch, struct attempt *attempt, struct error *err);
/* What its worker left, or else a result that says `why` there is none. */
json_t *attempt_result(const struct batch *batch, const struct attempt *attempt, const char *why);

/* check.c: runs the task's check on a copy of what `run` left. Yields its exit code. */
int check_run(const struct batch *batch, const struct attempt *attempt, const char *run,
	      struct error *err);

/* child.c: for a worker. */
void worker_begin(pid_t parent);
bool worker_is_stopped(void);
/* The start of the words for an `ezaf` that uses the batch's services. */
json_t *child_words(const struct batch *batch, const char *command);
/* Runs `ezaf`, with stdin from `in` or empty. Yields its exit code. */
int child_run(json_t *words, const char *in, const char *out, const char *log, struct error *err);
/* The same for `ezaf wrap`, whose CLI would otherwise share its home with other attempts. */
int child_run_with_new_home(json_t *words, const char *in, const char *out, const char *log,
			    struct error *err);
/* Puts into `err` the last thing that EZAF said in a log. */
void child_last_words(const char *log, struct error *err);

/* results.c: opens results.jsonl, and gives each attempt the line that it has there. */
int results_open(struct batch *batch, struct attempt *attempts, size_t count, struct error *err);
int results_append(const struct batch *batch, json_t *result, struct error *err);
/* Why it did not pass. */
void result_describe(json_t *result, bool strict, struct buf *out);
int results_write_junit(const struct batch *batch, const struct attempt *attempts, size_t count,
			struct error *err);
