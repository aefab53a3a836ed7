/* Each of Codex's processes is a shell.run. */
#include <signal.h>

#include "cli/base/exit_code.h"
#include "cli/base/json.h"
#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"
#include "proto/script.h"

/* Codex reads again what it was too slow to take, so the latest output and endings are kept. */
#define KEPT_BYTES MiB
#define KEPT_ENDED 16
#define RUNNING_MAX 128

struct process {
	LIST_ENTRY(process) link;
	struct executor *executor;
	char *id;
	struct pending_effect *pending; /* NULL once it has ended */
	bool tty, takes_input;
	int64_t seq, exit_code;
	int signal; /* that Codex meant, when it was cancelled */
	json_t *chunks;
	size_t chunk_bytes;
};

/* These keep output plain. All else is the UI jail's business, and may lead to the gateway. */
static const char *const passed_variables[] = { "CODEX_CI", "COLORTERM", "GH_PAGER", "GIT_PAGER",
						"LANG",     "LC_ALL",    "LC_CTYPE", "NO_COLOR",
						"PAGER",    "TERM" };

static struct process *process_of(const struct query *query)
{
	return FIND(LIST, &query->executor->processes, id, get_str(query->params, "processId"));
}

static void process_free(struct process *process)
{
	LIST_REMOVE(process, link);
	json_decref(process->chunks);
	free(process->id);
	free(process);
}

void codex_forget_processes(struct executor *executor)
{
	LIST_FOREACH_SAFE(process, &executor->processes, link)
		process_free(process);
}

/* Returns how many are running. */
static size_t forget_old_processes(struct executor *executor)
{
	size_t running = 0, ended = 0;

	LIST_FOREACH_SAFE(process, &executor->processes, link) {
		if (process->pending)
			running++;
		else if (++ended > KEPT_ENDED)
			process_free(process);
	}
	return running;
}

/* Takes `event` over, and numbers it. */
static void announce(struct process *process, const char *method, json_t *event)
{
	map_put(event, "processId", val_str(process->id));
	map_put(event, "seq", val_int(++process->seq));
	executor_notify(process->executor, method, event);
}

/* With the room that its other fields take, so that tiny chunks are bounded too. */
static size_t chunk_size(json_t *chunk)
{
	return json_string_length(json_object_get(chunk, "chunk")) + FLOW_MESSAGE_COST;
}

static void on_output(void *context, const char *stream, const char *text, size_t len)
{
	struct process *process = context;
	json_t *chunk = map_of("stream", val_str(process->tty ? "pty" : stream), "chunk",
			       json_base64(text, len));

	announce(process, "process/output", json_incref(chunk));
	process->chunk_bytes += chunk_size(chunk);
	list_add(process->chunks, chunk);
	while (process->chunk_bytes > KEPT_BYTES) {
		process->chunk_bytes -= chunk_size(json_array_get(process->chunks, 0));
		json_array_remove(process->chunks, 0);
	}
}

/* A refusal reaches the model as a command that failed, and says why. */
static void on_result(void *context, const struct result_message *result)
{
	struct process *process = context;
	const char *hint = shell_value_read(result->value).hint;
	autofree char *why = result->reason ? executor_explain(result) : NULL;
	autobuf struct buf notes = steal_as(process->executor->notes, (struct buf){ 0 });

	if (why || hint)
		buf_printf(&notes, "[%s]\n", why ?: hint);
	if (notes.len > 0)
		on_output(process, "stderr", notes.data, notes.len);
	process->pending = NULL;
	process->exit_code = process->signal && streq(result->status, "cancelled")
				     ? EXIT_BY_SIGNAL + process->signal
				     : exit_code_of_result(result->map);
	announce(process, "process/exited",
		 map_of("exitCode", val_int(process->exit_code), "sandboxDenied", json_false()));
	announce(process, "process/closed", json_object());
}

/* Codex asks for a login shell, whose profile would drop the jail's toolchains from PATH. */
static bool is_bash_script(json_t *argv)
{
	const char *flag = json_string_value(json_array_get(argv, 1));

	return json_array_size(argv) == 3 && (streq(flag, "-lc") || streq(flag, "-c")) &&
	       streq(basename(json_string_value(json_array_get(argv, 0))), "bash");
}

static json_t *args_of(const struct query *query, const struct process *process)
{
	json_t *argv = json_object_get(query->params, "argv"), *env = json_object();
	json_t *args = is_bash_script(argv) ? map_of("command", script_of_argv(argv))
					    : map_of("argv", json_incref(argv));

	FOR_EACH(name, passed_variables)
		map_put(env, *name, get_ref(json_object_get(query->params, "env"), *name));
	map_put(args, "cwd", val_str(query->path));
	map_put(args, "env", env);
	map_put(args, "stdin", process->takes_input ? json_true() : NULL);
	map_put(args, "pty", process->tty ? json_true() : NULL);
	return args;
}

void codex_start(struct query *query)
{
	static const struct pending_effect_ops ops = { .output = on_output, .done = on_result };
	struct executor *executor = query->executor;
	const char *id = get_str(query->params, "processId");
	bool tty = get_bool(query->params, "tty");

	if (process_of(query)) {
		query_refuse(query, JSONRPC_BAD_REQUEST, "there is a process %.64s already", id);
		return;
	}
	if (forget_old_processes(executor) >= RUNNING_MAX) {
		query_refuse(query, JSONRPC_FAILED, "%d commands are running; end one first",
			     RUNNING_MAX);
		return;
	}

	struct process *process = xcalloc(1, sizeof *process);
	*process = (struct process){ .executor = executor,
				     .id = xstrdup(id),
				     .tty = tty,
				     .takes_input = tty || get_bool(query->params, "pipeStdin"),
				     .chunks = json_array() };
	LIST_INSERT_HEAD(&executor->processes, process, link);
	process->pending = pending_effect_start(
		executor->connection->server, executor->connection,
		map_of("effect", val_str("shell.run"), "args", args_of(query, process), "call",
		       get_ref(json_object_get(query->params, "metadata"), "toolCallId")),
		&ops, process);
	query_answer(query, map_of("processId", val_str(id), "sandboxType", val_str("none")));
}

/* Answers at once, with all that is kept: Codex waits by listening, and reads only to catch up. */
void codex_read(struct query *query)
{
	struct process *process = process_of(query);

	if (!process) {
		query_refuse(query, JSONRPC_BAD_REQUEST, "there is no such process");
		return;
	}

	json_t *chunks = json_array(), *ended = json_boolean(!process->pending);
	FOR_ITEMS(chunk, process->chunks)
		if (get_int(chunk, "seq", 0) > get_int(query->params, "afterSeq", 0))
			list_add(chunks, json_incref(chunk));
	query_answer(query, map_of("chunks", chunks, "nextSeq", val_int(process->seq + 1), "exited",
				   ended, "closed", ended, "exitCode",
				   process->pending ? json_null() : val_int(process->exit_code),
				   "failure", json_null(), "sandboxDenied", json_false()));
}

void codex_write(struct query *query)
{
	struct process *process = process_of(query);
	autojson json_t *bytes = wire_bytes(query->params, "chunk");
	struct error err;

	if (!bytes)
		query_refuse(query, JSONRPC_BAD_PARAMS, "\"chunk\" must be base64");
	else if (!process)
		query_answer(query, map_of("status", val_str("unknownProcess")));
	else if (!process->pending || !process->takes_input)
		query_answer(query, map_of("status", val_str("stdinClosed")));
	else if (pending_effect_input(process->pending, json_string_value(bytes),
				      json_string_length(bytes), false, &err) < 0)
		query_refuse(query, JSONRPC_FAILED, "%s", err.text);
	else
		query_answer(query, map_of("status", val_str("accepted")));
}

/* Returns whether it was running. */
static bool stop(struct process *process, int signal)
{
	if (!process || !process->pending)
		return false;
	process->signal = signal;
	pending_effect_cancel(process->pending);
	return true;
}

/* The one signal is an interrupt. Only a terminal can deliver it; without one the command ends. */
void codex_signal(struct query *query)
{
	struct process *process = process_of(query);
	struct error unused;

	if (!process || !process->pending || !process->tty ||
	    pending_effect_input(process->pending, "\003", 1, false, &unused) < 0)
		stop(process, SIGINT);
	query_answer(query, json_object());
}

void codex_terminate(struct query *query)
{
	query_answer(query, map_of("running", json_boolean(stop(process_of(query), SIGKILL))));
}
