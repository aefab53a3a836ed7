/* The connection, the table of methods, and the life of a request. */
#include "cli/confined/codex/executor.h"

#include <stdarg.h>

#include "cli/confined/codex/wire.h"
#include "cli/confined/server/protocols.h"
#include "proto/schema.h"

#define QUERIES_MAX 1024

static void send_message(struct executor *executor, json_t *message)
{
	autobuf struct buf line = { 0 };

	json_object_del(message, "jsonrpc");
	jsonrpc_write(&line, message);
	connection_write(executor->connection, line.data, line.len);
}

void executor_notify(struct executor *executor, const char *method, json_t *params)
{
	send_message(executor, jsonrpc_request(NULL, method, params));
}

char *executor_explain(const struct result_message *result)
{
	return xasprintf("%s%s", streq(result->status, "denied") ? "denied by EZAF: " : "",
			 result->reason ?: result->status);
}

static void query_free(struct query *query)
{
	LIST_REMOVE(query, link);
	json_decref(query->id);
	json_decref(query->params);
	if (query->state)
		query->free_state(query->state);
	free(query->path);
	free(query);
}

void query_answer(struct query *query, json_t *result)
{
	send_message(query->executor, jsonrpc_result(steal(query->id), result));
	query_free(query);
}

void query_refuse(struct query *query, int code, const char *format, ...)
{
	struct error why;
	va_list args;

	va_start(args, format);
	vsnprintf(why.text, sizeof why.text, format, args);
	va_end(args);
	send_message(query->executor, jsonrpc_error(steal(query->id), code, why.text));
	query_free(query);
}

void query_fail(struct query *query, const struct result_message *result)
{
	autofree char *why = executor_explain(result);
	bool missing = streq(result->code, "ENOENT");

	query_refuse(query, missing ? EXECUTOR_NOT_FOUND : JSONRPC_FAILED, "%s", why);
}

void query_attempt(struct query *query, const char *effect, json_t *args,
		   const struct pending_effect_ops *ops)
{
	struct connection *connection = query->executor->connection;

	pending_effect_start(connection->server, connection,
			     map_of("effect", val_str(effect), "args", args), ops, query);
}

static void on_result(void *context, const struct result_message *result)
{
	struct query *query = context;
	struct file_value file = file_value_read(result->value);

	if (streq(result->status, "ok"))
		query->next(query, &file);
	else
		query_fail(query, result);
}

void query_request(struct query *query, const char *effect, json_t *args, step_fn *next)
{
	static const struct pending_effect_ops ops = { .done = on_result };

	query->next = next;
	query_attempt(query, effect, args, &ops);
}

static json_t *environment_of(const struct query *query)
{
	return map_of("shell", map_of("name", val_str("bash"), "path", val_str("/bin/bash")), "cwd",
		      wire_uri(query->executor->connection->server->run.workspace), "platformOs",
		      val_str("linux"), "tempDir", wire_uri("/tmp"), "capabilities", json_object());
}

static void codex_initialize(struct query *query)
{
	query_answer(query,
		     map_of("sessionId", val_str(query->executor->connection->server->peer.run),
			    "environmentInfo", environment_of(query)));
}

static void codex_describe(struct query *query)
{
	query_answer(query, environment_of(query));
}

/* clang-format off */
#define PATH { "path", FIELD_STRING, REQUIRED }
#define PROCESS { "processId", FIELD_STRING, REQUIRED }
#define HANDLE { "handleId", FIELD_STRING, REQUIRED }

/* Any other is refused, `http/request` among them: the tool jail has no network. */
static const struct method {
	const char *name;
	method_fn *run;
	const struct field *params;
	const char *uri; /* the parameter that gives `query->path` */
} methods[] = {
	{ "initialize", codex_initialize, SCHEMA_FIELDS(NO_FIELDS) },
	{ "environment/info", codex_describe, SCHEMA_FIELDS(NO_FIELDS) },
	{ "process/start", codex_start, FIELDS(PROCESS,
		{ "argv", FIELD_STRINGS, REQUIRED },
		{ "cwd", FIELD_STRING, REQUIRED },
		{ "env", FIELD_STRING_MAP }), "cwd" },
	{ "process/read", codex_read, FIELDS(PROCESS) },
	{ "process/write", codex_write, FIELDS(PROCESS) },
	{ "process/signal", codex_signal, FIELDS(PROCESS) },
	{ "process/terminate", codex_terminate, FIELDS(PROCESS) },
	{ "fs/getMetadata", codex_metadata, FIELDS(PATH), "path" },
	{ "fs/canonicalize", codex_canonicalize, FIELDS(PATH), "path" },
	{ "fs/readFile", codex_read_file, FIELDS(PATH), "path" },
	{ "fs/writeFile", codex_write_file, FIELDS(PATH), "path" },
	{ "fs/createDirectory", codex_make_directory, FIELDS(PATH), "path" },
	{ "fs/readDirectory", codex_read_directory, FIELDS(PATH), "path" },
	{ "fs/walk", codex_walk, FIELDS(PATH, { "options", FIELD_MAP, REQUIRED }), "path" },
	{ "fs/remove", codex_remove, FIELDS(PATH), "path" },
	{ "fs/open", codex_open, FIELDS(PATH, HANDLE), "path" },
	{ "fs/readBlock", codex_read_block, FIELDS(HANDLE,
		{ "offset", FIELD_COUNT, REQUIRED },
		{ "len", FIELD_COUNT, REQUIRED }) },
	{ "fs/close", codex_close, FIELDS(HANDLE) },
};
/* clang-format on */

/*
 * Codex leaves its own sandbox to the executor. The jail stands in for `workspace-write`. It cannot
 * for one that is narrower, and the user who asked for that must not believe that it holds.
 */
static bool jail_stands_in_for(json_t *sandbox)
{
	json_t *files = json_object_get(json_object_get(sandbox, "permissions"), "file_system");
	bool writes_workspace = false;

	FOR_ITEMS(entry, json_object_get(files, "entries")) {
		json_t *place = json_object_get(json_object_get(entry, "path"), "value");

		if (streq(get_str(entry, "access"), "write"))
			writes_workspace |= streq(get_str(place, "kind"), "project_roots");
		else if (!streq(get_str(entry, "access"), "read"))
			return false;
	}
	return !sandbox || json_is_null(sandbox) || writes_workspace;
}

static int check_params(struct query *query, const struct method *method, struct error *err)
{
	try(schema_check(method->params, query->params, false, err));
	if (method->uri && !(query->path = wire_path(get_str(query->params, method->uri))))
		return fail(err, -EINVAL, "\"%s\" must be a file:/// URI", method->uri);
	if (!jail_stands_in_for(json_object_get(query->params, "sandbox")))
		return fail(err, -EINVAL,
			    "EZAF cannot enforce this sandbox of Codex's. Start Codex without it, "
			    "and use `ezaf wrap --read-only` or a policy");
	return 0;
}

static void dispatch(struct query *query, const char *name)
{
	struct error err;

	FOR_EACH(method, methods) {
		if (!streq(method->name, name))
			continue;
		if (check_params(query, method, &err) < 0)
			query_refuse(query, JSONRPC_BAD_PARAMS, "%s", err.text);
		else
			method->run(query);
		return;
	}
	query_refuse(query, JSONRPC_NO_METHOD, "EZAF does not serve %.64s", name);
}

static int on_message(void *context, const struct jsonrpc_message *message, struct error *err)
{
	struct executor *executor = context;
	struct query *query;
	size_t count = 0;

	if (message->kind != JSONRPC_REQUEST)
		return 0;
	LIST_FOREACH(query, &executor->queries, link)
		count++;
	query = xcalloc(1, sizeof *query);
	*query = (struct query){ .executor = executor,
				 .id = json_incref(message->id),
				 .params = json_is_object(message->params)
						   ? json_incref(message->params)
						   : json_object() };
	LIST_INSERT_HEAD(&executor->queries, query, link);
	if (count >= QUERIES_MAX)
		query_refuse(query, JSONRPC_FAILED, "more than %d requests are open", QUERIES_MAX);
	else
		dispatch(query, message->method);
	return 0;
}

/* Codex's JSON-RPC lacks the field that says so, which is put in at the start of each line. */
static int read_lines(struct jsonrpc_reader *reader, const char *data, size_t len,
		      struct error *err)
{
	static const char opening[] = "{\"jsonrpc\":\"2.0\",";

	for (size_t part; len > 0; data += part, len -= part) {
		const char *newline = memchr(data, '\n', len);
		size_t opens = reader->line.len == 0 && *data == '{';

		part = newline ? (size_t)(newline - data) + 1 : len;
		if (opens)
			buf_puts(&reader->line, opening);
		try(jsonrpc_read(reader, data + opens, part - opens, err));
	}
	return 0;
}

static void receive(struct connection *connection, const char *data, size_t len)
{
	struct executor *executor = connection->state;
	struct error err;

	executor->connection = connection;
	executor->reader.handle = on_message;
	executor->reader.context = executor;
	/* A line that cannot be read has no id to answer, and Codex would wait for ever. */
	if (read_lines(&executor->reader, data, len, &err) < 0) {
		error_prefix(&err, "Codex's tools cannot take what it sent");
		protocol_server_finish(connection->server, err.text);
		connection_end(connection);
	}
	if (len == 0)
		connection_end(connection);
}

static void on_close(struct connection *connection)
{
	struct executor *executor = connection->state;

	LIST_FOREACH_SAFE(query, &executor->queries, link)
		query_free(query);
	codex_forget_processes(executor);
	json_decref(executor->handles);
	buf_free(&executor->notes);
	buf_free(&executor->reader.line);
}

static size_t holds(const struct connection *connection)
{
	return ((const struct executor *)connection->state)->reader.line.capacity;
}

const struct protocol codex_protocol = { "codex", "gateway", sizeof(struct executor),
					 receive, on_close,  holds };
