/*
 * Codex can leave its commands and files to another program, an executor. This one turns each of
 * its requests into effects in the tool jail. It announces no optional capability, so Codex keeps
 * to the methods here.
 */
#pragma once

#include "cli/confined/server/protocol_server.h"
#include "common/jsonrpc.h"
#include "proto/effect_values.h"

struct executor {
	struct connection *connection;
	struct jsonrpc_reader reader;
	LIST_HEAD(, query) queries;
	LIST_HEAD(, process) processes; /* the latest first */
	json_t *handles;                /* the path of each open file */
	struct buf notes; /* hints about writes, whose answers have no place for one */
};

/* Gets the value of an fs.* effect. */
typedef void step_fn(struct query *query, const struct file_value *file);

/* A request that has no answer yet. */
struct query {
	LIST_ENTRY(query) link;
	struct executor *executor;
	json_t *id, *params;
	char *path; /* that its `path` or `cwd` names */
	step_fn *next;
	/* For a method that takes several effects. */
	void *state;
	void (*free_state)(void *state);
};

/* Gets checked parameters, and sees to it that the query is answered, at once or later. */
typedef void method_fn(struct query *query);

/* Codex tells this apart from other failures. */
#define EXECUTOR_NOT_FOUND (-32004)

/* Each of these three ends the query. The first takes `result` over. */
void query_answer(struct query *query, json_t *result);
void query_refuse(struct query *query, int code, const char *format, ...) PRINTF(3);
void query_fail(struct query *query, const struct result_message *result);
/* Requests an effect, and takes `args` over. `next` gets its value; a failure ends the query. */
void query_request(struct query *query, const char *effect, json_t *args, step_fn *next);
/* The same, but `ops` gets the whole result. */
void query_attempt(struct query *query, const char *effect, json_t *args,
		   const struct pending_effect_ops *ops);
/* Takes `params` over. */
void executor_notify(struct executor *executor, const char *method, json_t *params);
/* Why an effect failed, in words for the model. The caller frees it. */
char *executor_explain(const struct result_message *result);

/* processes.c */
method_fn codex_start, codex_read, codex_write, codex_signal, codex_terminate;
void codex_forget_processes(struct executor *executor);

/* files.c */
method_fn codex_read_file, codex_write_file, codex_make_directory, codex_read_directory,
	codex_remove, codex_open, codex_read_block, codex_close;

/* resolve.c and walk.c */
method_fn codex_metadata, codex_canonicalize, codex_walk;
