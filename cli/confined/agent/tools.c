#include "cli/confined/agent/tools.h"

#include <ctype.h>
#include <inttypes.h>

#include "cli/base/plain_text.h"
#include "common/text.h"
#include "proto/policy.h"

#define READ_LINES 2000
#define READ_BYTES (64 * KiB)
#define TIMEOUT_SECONDS 300
#define OUTPUT_MAX (64 * MiB)
/* Of a page, a delegate's report or an MCP tool's text. */
#define ANSWER_MAX (64 * KiB)
/* As the vendors allow. */
#define TOOL_NAME_MAX 64
#define MCP_TOOLS_MAX 120

static void prepare_bash(json_t *args)
{
	int64_t seconds = get_int(args, "timeout", 0) ?: TIMEOUT_SECONDS;

	json_object_del(args, "timeout");
	map_put(args, "timeout_ms", val_int(MIN(seconds, 24 * 3600) * 1000));
	map_put(args, "max_output", val_int(OUTPUT_MAX));
}

static void answer_bash(struct buf *out, json_t *args, json_t *value)
{
	int64_t exit_code = get_int(value, "exit_code", 0);

	if (exit_code != 0 || out->len == 0) {
		plain_text_start_line(out);
		buf_printf(out, "[exit code %" PRId64 "]", exit_code);
	}
	if (get_str(value, "hint")) {
		plain_text_start_line(out);
		buf_printf(out, "[%s]", get_str(value, "hint"));
	}
}

static void prepare_read(json_t *args)
{
	map_put(args, "lines", val_int(get_int(args, "lines", 0) ?: READ_LINES));
	map_put(args, "length", val_int(READ_BYTES));
}

static void answer_read(struct buf *out, json_t *args, json_t *value)
{
	int64_t next = MAX(get_int(args, "line", 1), 1);
	bool more = get_bool(value, "more");
	size_t len;
	const char *text = get_bytes(value, "text", &len), *last = memrchr(text, '\n', len);

	if (more)
		len = last ? (size_t)(last - text) + 1 : utf8_whole(text, len);
	for (size_t i = 0; i < len; i++)
		next += text[i] == '\n';
	plain_text_add(out, text, len);
	if (more && last)
		buf_printf(out, "[The file goes on at line %" PRId64 "]", next);
	else if (more)
		buf_puts(out, "\n[This line goes on. Use bash to see the rest]");
	else if (len == 0)
		buf_puts(out, "[There is nothing there]");
}

static void prepare_write(json_t *args)
{
	map_put(args, "text", get_ref(args, "content"));
	json_object_del(args, "content");
}

static void answer_write(struct buf *out, json_t *args, json_t *value)
{
	buf_printf(out, "Wrote %" PRId64 " bytes.", get_int(value, "size", 0));
}

static void answer_edit(struct buf *out, json_t *args, json_t *value)
{
	buf_printf(out, "Replaced in %" PRId64 " place(s).", get_int(value, "replaced", 0));
}

static void answer_text(struct buf *out, json_t *args, json_t *value)
{
	size_t len;
	const char *text = get_bytes(value, "text", &len);

	buf_puts(out, get_bool(value, "is_error") ? "[The tool failed]\n" : "");
	plain_text_add(out, text, len > ANSWER_MAX ? utf8_whole(text, ANSWER_MAX) : len);
	if (len > ANSWER_MAX || get_bool(value, "more"))
		buf_puts(out, "\n[The rest is cut]");
	else if (out->len == 0)
		buf_puts(out, "[There is no text]");
}

static void prepare_fetch(json_t *args)
{
	map_put(args, "max_bytes", val_int(ANSWER_MAX));
}

static void answer_fetch(struct buf *out, json_t *args, json_t *value)
{
	buf_printf(out, "[HTTP %" PRId64 "]\n", get_int(value, "status", 0));
	answer_text(out, args, value);
}

static void answer_ask(struct buf *out, json_t *args, json_t *value)
{
	const char *answer = get_str(value, "answer") ?: "";

	buf_puts(out, "The user answered: ");
	plain_text_add(out, answer, strlen(answer));
}

static void answer_release(struct buf *out, json_t *args, json_t *value)
{
	buf_printf(out, "Released %zu change(s).",
		   json_array_size(json_object_get(value, "changes")));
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
	{ "fetch", "Get a URL. Only the hosts that the user's policy names can be reached.",
	  "net.fetch", false,
	  { { { "url", FIELD_STRING, REQUIRED }, "It starts with https:// or http://" } },
	  prepare_fetch, answer_fetch },
	{ "ask_user", "Ask the user, when you cannot go on without a decision that is theirs.",
	  "user.ask", true,
	  { { { "question", FIELD_STRING, REQUIRED }, "One question, which makes sense by itself" },
	    { { "choices", FIELD_STRINGS }, "Answers to pick from" } },
	  NULL, answer_ask },
	{ "delegate",
	  "Have another agent do a task in the same project, and get its report. It sees nothing of "
	  "this conversation, and has a jail of its own. Several can work at the same time.",
	  "agent.delegate", false,
	  { { { "task", FIELD_BYTES, REQUIRED }, "All that it needs to know" },
	    { { "capabilities", FIELD_STRINGS }, "Limit it to these effects, such as fs.read and shell.run" } },
	  NULL, answer_text },
	{ "release", "Apply your changes to the user's real project. Until then they are only staged.",
	  "artifact.release", true,
	  { { { "paths", FIELD_STRINGS }, "Only these files and folders. The default is all" } },
	  NULL, answer_release },
};
/* clang-format on */

static const struct tool mcp_tool = { .effect = "mcp.call", .answer = answer_text };

/* A tool that every policy above it would refuse is not offered. */
static bool is_offered(const struct tool *tool, json_t *settings)
{
	json_t *policy = json_object_get(settings, "policy");

	if (streq(tool->effect, "artifact.release") &&
	    (!get_bool(settings, "staged") || json_object_get(settings, "ancestors")))
		return false;
	FOR_ITEMS(ancestor, json_object_get(settings, "ancestors"))
		if (!is_offered(tool, ancestor))
			return false;
	return policy_may_allow(policy, tool->effect);
}

static bool is_there(const struct tool *tool, const struct toolbox *toolbox)
{
	return !toolbox->lent ||
	       !(streq(tool->effect, "user.ask") || streq(tool->effect, "agent.delegate"));
}

bool tools_have(const struct toolbox *toolbox, const char *name)
{
	FOR_EACH(tool, tools)
		if (streq(tool->name, name))
			return is_there(tool, toolbox);
	return json_object_get(toolbox->mcp, name);
}

static json_t *declare(const struct tool *tool)
{
	static const char *const types[] = { [FIELD_BYTES] = "string",
					     [FIELD_STRING] = "string",
					     [FIELD_COUNT] = "integer",
					     [FIELD_BOOL] = "boolean",
					     [FIELD_STRINGS] = "array" };
	json_t *properties = json_object(), *required = json_array();

	for (const struct parameter *p = tool->parameters; p->field.name; p++) {
		map_put(properties, p->field.name,
			map_of("type", val_str(types[p->field.kind]), "description",
			       val_str(p->description), "items",
			       p->field.kind == FIELD_STRINGS ? map_of("type", val_str("string"))
							      : NULL));
		list_add(required, p->field.required ? val_str(p->field.name) : NULL);
	}
	return map_of(
		"name", val_str(tool->name), "description", val_str(tool->description),
		"input_schema",
		map_of("type", val_str("object"), "properties", properties, "required", required));
}

json_t *tools_declare(const struct toolbox *toolbox)
{
	json_t *list = json_array(), *theirs;
	const char *name;

	FOR_EACH(tool, tools)
		if (is_there(tool, toolbox) && is_offered(tool, toolbox->settings))
			list_add(list, declare(tool));
	json_object_foreach(toolbox->mcp, name, theirs) {
		json_t *schema = json_object_get(theirs, "input_schema");

		list_add(list, map_of("name", val_str(name), "description",
				      val_str(get_str(theirs, "description")), "input_schema",
				      json_is_object(schema) ? json_incref(schema)
							     : map_of("type", val_str("object"))));
	}
	return list;
}

void tools_add_mcp(struct toolbox *toolbox, const char *server, json_t *tool)
{
	autofree char *name = xasprintf("%s%s__%s", toolbox->lent ? "" : "mcp__", server,
					get_str(tool, "name") ?: "");

	name[strnlen(name, TOOL_NAME_MAX)] = '\0';
	for (char *c = name; *c; c++)
		*c = isalnum((uint8_t)*c) || *c == '-' ? *c : '_';
	if (!get_str(tool, "name") || json_object_get(toolbox->mcp, name) ||
	    json_object_size(toolbox->mcp) == MCP_TOOLS_MAX)
		return;
	map_put(toolbox->mcp, name, json_copy(tool));
	map_put(json_object_get(toolbox->mcp, name), "server", val_str(server));
}

/* Models add fields of their own, and give null for one that they leave out. Neither is a fault. */
static int take_input(const struct tool *tool, json_t *input, json_t *args, struct error *err)
{
	for (const struct parameter *p = tool->parameters; p->field.name; p++) {
		if (!json_is_null(json_object_get(input, p->field.name)))
			map_put(args, p->field.name, get_ref(input, p->field.name));
		try(schema_check(FIELDS(p->field), args, false, err));
	}
	if (tool->prepare)
		tool->prepare(args);
	return 0;
}

/* One that was not offered is still requested, so that the attempt is decided and recorded. */
const struct tool *tools_take_call(const struct toolbox *toolbox, const char *name, json_t *input,
				   json_t *args, struct error *err)
{
	json_t *theirs = json_object_get(toolbox->mcp, name);
	const struct tool *found = theirs ? &mcp_tool : NULL;
	struct nearest nearest = { .typed = name };

	FOR_EACH(tool, tools) {
		found = streq(tool->name, name) ? tool : found;
		nearest_offer(&nearest, tool->name);
	}
	if (!found || !json_is_object(input)) {
		if (found)
			error_set(err, "its arguments are not one whole JSON object");
		else
			error_set(err, "there is no such tool; the nearest is %s", nearest.word);
		return NULL;
	}
	if (theirs)
		json_object_update_new(args, map_of("server", get_ref(theirs, "server"), "tool",
						    get_ref(theirs, "name"), "arguments",
						    json_incref(input)));
	return take_input(found, input, args, err) < 0 ? NULL : found;
}
