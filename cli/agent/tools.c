#include "cli/agent/tools.h"

#include <inttypes.h>

#include "cli/describe.h"
#include "common/text.h"
#include "proto/schema.h"

/* What the model is shown of a stream: this much from each end. */
#define SHOWN_EACH_END (8 * KiB)
#define READ_LINES 2000
#define READ_BYTES (64 * KiB)
#define TIMEOUT_SECONDS 300
#define OUTPUT_MAX (64 * MiB)

struct parameter {
	struct field field;
	const char *description;
};

struct tool {
	const char *name, *description, *effect;
	bool writes;
	struct parameter parameters[5];
	/* Makes the effect's arguments of the call's, in place. */
	void (*prepare)(json_t *args);
	void (*answer)(struct call *call, json_t *value);
};

/* Appends `text` as valid UTF-8 without NULs, and says so if that changed it. */
static void add_text(struct buf *out, const char *text, size_t len)
{
	size_t start = out->len, replaced = utf8_repair(out, text, len);

	for (char *nul = out->data + start;
	     (nul = memchr(nul, 0, (size_t)(out->data + out->len - nul))); replaced++)
		*nul = '?';
	if (replaced > 0)
		buf_printf(out, "\n[%zu bytes above are not UTF-8 text, and were replaced]\n",
			   replaced);
}

static void add_head_and_tail(struct buf *out, const struct shown *stream)
{
	const char *text = buf_str(&stream->text);
	size_t len = stream->text.len;

	if (len <= 2 * SHOWN_EACH_END) {
		add_text(out, text, len);
		return;
	}

	size_t head = utf8_whole(text, SHOWN_EACH_END),
	       tail = len - utf8_whole(text, len - SHOWN_EACH_END);
	add_text(out, text, head);
	buf_printf(out,
		   "\n[... %" PRIu64
		   " bytes cut. To see them, send the output to a file and search it ...]\n",
		   stream->length - MIN(head + tail, stream->length));
	add_text(out, text + len - tail, tail);
}

/* When output is long the streams are cut apart, so that an error is not lost in the middle. */
static void add_output(struct call *call)
{
	if (call->mixed.len <= 2 * SHOWN_EACH_END) {
		add_text(&call->answer, buf_str(&call->mixed), call->mixed.len);
		return;
	}
	add_head_and_tail(&call->answer, &call->streams[0]);
	if (call->streams[1].length > 0)
		buf_puts(&call->answer, "\n[stderr]\n");
	add_head_and_tail(&call->answer, &call->streams[1]);
}

static void start_line(struct buf *out)
{
	if (out->len > 0 && out->data[out->len - 1] != '\n')
		buf_puts(out, "\n");
}

static void prepare_bash(json_t *args)
{
	int64_t seconds = get_int(args, "timeout", 0) ?: TIMEOUT_SECONDS;

	json_object_del(args, "timeout");
	map_put(args, "timeout_ms", val_int(MIN(seconds, 24 * 3600) * 1000));
	map_put(args, "max_output", val_int(OUTPUT_MAX));
}

static void answer_bash(struct call *call, json_t *value)
{
	int64_t exit_code = get_int(value, "exit_code", 0);

	if (exit_code != 0 || call->answer.len == 0) {
		start_line(&call->answer);
		buf_printf(&call->answer, "[exit code %" PRId64 "]", exit_code);
	}
	if (get_str(value, "hint")) {
		start_line(&call->answer);
		buf_printf(&call->answer, "[%s]", get_str(value, "hint"));
	}
}

static void prepare_read(json_t *args)
{
	map_put(args, "lines", val_int(get_int(args, "lines", 0) ?: READ_LINES));
	map_put(args, "length", val_int(READ_BYTES));
}

static void answer_read(struct call *call, json_t *value)
{
	int64_t next = MAX(get_int(call->args, "line", 1), 1);
	bool more = get_bool(value, "more");
	size_t len;
	const char *text = get_bytes(value, "text", &len), *last = memrchr(text, '\n', len);

	if (more)
		len = last ? (size_t)(last - text) + 1 : utf8_whole(text, len);
	for (size_t i = 0; i < len; i++)
		next += text[i] == '\n';
	add_text(&call->answer, text, len);
	if (more && last)
		buf_printf(&call->answer, "[The file goes on at line %" PRId64 "]", next);
	else if (more)
		buf_puts(&call->answer, "\n[This line goes on. Use bash to see the rest]");
	else if (len == 0)
		buf_puts(&call->answer, "[There is nothing there]");
}

static void prepare_write(json_t *args)
{
	map_put(args, "text", get_ref(args, "content"));
	json_object_del(args, "content");
}

static void answer_write(struct call *call, json_t *value)
{
	buf_printf(&call->answer, "Wrote %" PRId64 " bytes.", get_int(value, "size", 0));
}

static void answer_edit(struct call *call, json_t *value)
{
	buf_printf(&call->answer, "Replaced in %" PRId64 " place(s).",
		   get_int(value, "replaced", 0));
}

/* clang-format off */
#define PATH { { "path", FIELD_STRING, REQUIRED }, "Absolute, or relative to the project" }

static const struct tool tools[] = {
	{ "bash",
	  "Run a command with bash, in the project's folder. Each call is a new shell with no input; "
	  "a process started with & keeps running. Several calls in one reply run at the same time, "
	  "so join steps that depend on each other with &&. Long output is cut in the middle.",
	  "shell.run", false,
	  { { { "command", FIELD_STRING, REQUIRED }, "The command" },
	    { { "timeout", FIELD_COUNT }, "Seconds until it is killed. The default is 300" } },
	  prepare_bash, answer_bash },
	{ "read", "Read a text file, up to 2000 lines at a time.", "fs.read", false,
	  { PATH,
	    { { "line", FIELD_COUNT }, "The first line to read, from 1" },
	    { { "lines", FIELD_COUNT }, "How many lines to read" } },
	  prepare_read, answer_read },
	{ "write", "Make a file, and the folders above it, or replace one whole.", "fs.write", true,
	  { PATH,
	    { { "content", FIELD_BYTES, REQUIRED }, "All of the file" } },
	  prepare_write, answer_write },
	{ "edit", "Replace exact text in a file. It must be there exactly once, unless `all` is set.",
	  "fs.edit", true,
	  { PATH,
	    { { "old", FIELD_BYTES, REQUIRED }, "The text as it is, white space included" },
	    { { "new", FIELD_BYTES, REQUIRED }, "What replaces it" },
	    { { "all", FIELD_BOOL }, "Replace it wherever it is" } },
	  NULL, answer_edit },
};
/* clang-format on */

static json_t *declare(const struct tool *tool)
{
	static const char *const types[] = { [FIELD_BYTES] = "string",
					     [FIELD_STRING] = "string",
					     [FIELD_COUNT] = "integer",
					     [FIELD_BOOL] = "boolean" };
	json_t *properties = json_object(), *required = json_array();

	for (const struct parameter *p = tool->parameters; p->field.name; p++) {
		map_put(properties, p->field.name,
			map_of("type", val_str(types[p->field.kind]), "description",
			       val_str(p->description)));
		list_add(required, p->field.required ? val_str(p->field.name) : NULL);
	}
	return map_of(
		"name", val_str(tool->name), "description", val_str(tool->description),
		"input_schema",
		map_of("type", val_str("object"), "properties", properties, "required", required));
}

json_t *tools_declare(void)
{
	json_t *list = json_array();

	FOR_EACH(tool, tools)
		list_add(list, declare(tool));
	return list;
}

/* Models add fields of their own, and give null for one that they leave out. Neither is a fault. */
static int take_input(struct call *call, json_t *input, struct error *err)
{
	if (!json_is_object(input))
		return fail(err, -EINVAL, "its arguments are not one whole JSON object");
	for (const struct parameter *p = call->tool->parameters; p->field.name; p++) {
		if (!json_is_null(json_object_get(input, p->field.name)))
			map_put(call->args, p->field.name, get_ref(input, p->field.name));
		try(schema_check(FIELDS(p->field), call->args, false, err));
	}
	if (call->tool->prepare)
		call->tool->prepare(call->args);
	call->effect = call->tool->effect;
	call->writes = call->tool->writes;
	return 0;
}

void call_init(struct call *call, json_t *from)
{
	struct error err = { "there is no such tool; the tools are bash, read, write and edit" };

	*call = (struct call){ .name = val_str(get_str(from, "id") ?: ""), .args = json_object() };
	FOR_EACH(tool, tools)
		if (streq(tool->name, get_str(from, "name")))
			call->tool = tool;
	if (!call->tool || take_input(call, json_object_get(from, "input"), &err) < 0) {
		error_prefix(&err, NOT_RUN);
		call_refuse(call, err.text);
	}
}

void call_deinit(struct call *call)
{
	json_decref(call->name);
	json_decref(call->args);
	buf_free(&call->mixed);
	FOR_EACH(stream, call->streams)
		buf_free(&stream->text);
	buf_free(&call->notes);
	buf_free(&call->answer);
}

void call_refuse(struct call *call, const char *why)
{
	buf_truncate(&call->answer, 0);
	buf_puts(&call->answer, why);
	call->state = CALL_ANSWERED;
	call->failed = true;
}

void call_take_output(struct call *call, json_t *record)
{
	struct shown *stream = &call->streams[streq(get_str(record, "stream"), "stderr")];
	int64_t skipped = get_int(record, "skipped", 0);
	size_t start = stream->text.len, len;
	const char *text = get_bytes(record, "text", &len);

	if (skipped > 0)
		buf_printf(&stream->text, "\n[... %" PRId64 " bytes cut ...]\n", skipped);
	buf_add(&stream->text, text, len);
	stream->length += (uint64_t)skipped + len;
	buf_add(&call->mixed, stream->text.data + start, stream->text.len - start);
}

void call_take_result(struct call *call, json_t *record)
{
	add_output(call);
	call->state = CALL_ANSWERED;
	call->failed = !streq(get_str(record, "status"), "ok");
	if (call->failed) {
		start_line(&call->answer);
		buf_printf(&call->answer, "[%s: %s]", get_str(record, "status") ?: "error",
			   get_str(record, "reason") ?: "");
	} else {
		call->tool->answer(call, json_object_get(record, "value"));
	}
	buf_puts(&call->answer, buf_str(&call->notes));
}

json_t *call_message(const struct call *call)
{
	return map_of("role", val_str("tool"), "tool_call_id", json_incref(call->name), "content",
		      val_buf(&call->answer), "is_error", call->failed ? json_true() : NULL);
}
