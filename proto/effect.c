#include "proto/effect.h"

#include "common/text.h"
#include "proto/policy.h"
#include "proto/url.h"

/*
 * The kernel takes no longer word for a program, and each rule on a command would parse all of it.
 */
#define WORD_MAX (128 * KiB - 1)

static int check_model(json_t *args, struct error *err)
{
	return !json_object_get(args, "messages") == !json_object_get(args, "raw")
		       ? fail(err, -EINVAL, "\"messages\" is missing, or is given with \"raw\"")
		       : 0;
}

static int check_shell(json_t *args, struct error *err)
{
	json_t *argv = json_object_get(args, "argv"), *value;
	size_t longest = json_string_length(json_object_get(args, "command"));
	const char *name;

	if (!argv == !json_object_get(args, "command"))
		return fail(err, -EINVAL, "give either \"command\" or \"argv\"");
	if (argv && json_array_size(argv) == 0)
		return fail(err, -EINVAL, "\"argv\" is empty");
	FOR_ITEMS(word, argv)
		longest = MAX(longest, json_string_length(word));
	if (longest > WORD_MAX)
		return fail(
			err, -E2BIG,
			"the command is too long, at 128 KiB or more. Write it to a file, and run that");
	json_object_foreach(json_object_get(args, "env"), name, value)
		if (*name == '\0' || strchr(name, '='))
			return fail(err, -EINVAL, "\"%.64s\" is not a variable's name", name);
	return 0;
}

static int check_fetch(json_t *args, struct error *err)
{
	struct url url;

	return url_split(get_str(args, "url"), &url, err);
}

static int check_port(json_t *args, struct error *err)
{
	int64_t port = get_int(args, "port", 0);

	return port > UINT16_MAX ? fail(err, -EINVAL, "\"port\" must be at most 65535") : 0;
}

static int check_connect(json_t *args, struct error *err)
{
	const char *name = get_str(args, "host");
	char host[URL_HOST_MAX];

	try(url_host(name, strlen(name), host, err));
	return check_port(args, err);
}

static int check_delegate(json_t *args, struct error *err)
{
	if (json_string_length(json_object_get(args, "task")) == 0)
		return fail(err, -EINVAL, "\"task\" is empty");
	return policy_check_budget(json_object_get(args, "budget"), err);
}

/* clang-format off */
#define PORT { "port", FIELD_COUNT, REQUIRED }
#define PATH { "path", FIELD_STRING, REQUIRED }
/* clang-format on */
#define STREAMS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* clang-format off */
const struct effect_type effect_types[] = {
	{ "model.complete", FIELDS(
		{ "messages", FIELD_LIST },
		{ "raw", FIELD_MAP },
		{ "model", FIELD_STRING },
		{ "after", FIELD_STRING },
		{ "system", FIELD_BYTES },
		{ "tools", FIELD_LIST },
		{ "max_tokens", FIELD_COUNT }),
	  STREAMS("text", "thinking", "notice", "raw"), .previews = true, .egress = true,
	  .repeatable = true, .check = check_model },
	{ "shell.run", FIELDS(
		{ "command", FIELD_STRING },
		{ "argv", FIELD_STRINGS },
		{ "cwd", FIELD_STRING },
		{ "env", FIELD_STRING_MAP },
		{ "timeout_ms", FIELD_COUNT },
		{ "max_output", FIELD_COUNT },
		{ "stdin", FIELD_BOOL },
		{ "pty", FIELD_BOOL },
		{ "rows", FIELD_COUNT },
		{ "cols", FIELD_COUNT }),
	  STREAMS("stdout", "stderr"), .check = check_shell },
	{ "fs.read", FIELDS(PATH,
		{ "offset", FIELD_COUNT },
		{ "length", FIELD_COUNT },
		{ "line", FIELD_COUNT },
		{ "lines", FIELD_COUNT }), .repeatable = true },
	{ "fs.write", FIELDS(PATH,
		{ "text", FIELD_BYTES, REQUIRED }) },
	{ "fs.edit", FIELDS(PATH,
		{ "old", FIELD_BYTES, REQUIRED },
		{ "new", FIELD_BYTES, REQUIRED },
		{ "all", FIELD_BOOL }) },
	{ "fs.list", FIELDS(PATH), .repeatable = true },
	{ "fs.stat", FIELDS(PATH), .repeatable = true },
	{ "fs.mkdir", FIELDS(PATH) },
	{ "fs.remove", FIELDS(PATH,
		{ "recursive", FIELD_BOOL }) },
	{ "net.fetch", FIELDS(
		{ "url", FIELD_STRING, REQUIRED },
		{ "method", FIELD_STRING },
		{ "headers", FIELD_STRING_MAP },
		{ "body", FIELD_BYTES },
		{ "max_bytes", FIELD_COUNT },
		{ "timeout_ms", FIELD_COUNT }), .egress = true, .check = check_fetch },
	{ "net.connect", FIELDS(
		{ "host", FIELD_STRING, REQUIRED }, PORT),
	  STREAMS("data", "event"), .opaque = true, .check = check_connect },
	{ "mcp.call", FIELDS(
		{ "server", FIELD_STRING, REQUIRED },
		{ "tool", FIELD_STRING },
		{ "arguments", FIELD_MAP },
		{ "timeout_ms", FIELD_COUNT }),
	  STREAMS("progress") },
	{ "agent.delegate", FIELDS(
		{ "task", FIELD_BYTES, REQUIRED },
		{ "capabilities", FIELD_STRINGS },
		{ "budget", FIELD_MAP }), .served = BY_CHILD_RUN, .check = check_delegate },
	{ "user.ask", FIELDS(
		{ "question", FIELD_STRING, REQUIRED },
		{ "choices", FIELD_STRINGS }), .served = BY_USER, .repeatable = true },
	{ "artifact.release", FIELDS(
		{ "paths", FIELD_STRINGS }), .served = BY_USER },
	{ "jail.listen", FIELDS(PORT),
	  STREAMS("data", "event"), .opaque = true, .users_only = true, .check = check_port },
	{ "jail.dial", FIELDS(PORT),
	  STREAMS("data", "event"), .opaque = true, .users_only = true, .check = check_port },
	{ 0 },
};
/* clang-format on */

const struct effect_type *effect_type_find(const char *name)
{
	for (const struct effect_type *type = effect_types; type->name; type++)
		if (streq(type->name, name))
			return type;
	return NULL;
}

int effect_check(const char *name, json_t *args, const struct effect_type **type, struct error *err)
{
	*type = effect_type_find(name);
	if (!*type) {
		struct nearest nearest = { .typed = name };

		for (const struct effect_type *known = effect_types; known->name; known++)
			nearest_offer(&nearest, known->name);
		return fail(err, -EINVAL, "there is no effect \"%.64s\"; the nearest is \"%s\"",
			    name, nearest.word);
	}
	if (schema_check((*type)->args, args, true, err) < 0 ||
	    ((*type)->check && (*type)->check(args, err) < 0))
		return fail_while(err, -EINVAL, "bad arguments for %s", name);
	return 0;
}

int effect_stream_index(const struct effect_type *type, const char *stream)
{
	for (int i = 0; type->streams && type->streams[i]; i++)
		if (streq(type->streams[i], stream))
			return i;
	return -1;
}

json_t *message_from_reply(json_t *value)
{
	json_t *calls = json_array();

	/* A call that was cut off stays, so that the model can be told; vendors want an object. */
	FOR_ITEMS(call, json_object_get(value, "tool_calls")) {
		json_t *input = json_object_get(call, "input");

		list_add(calls,
			 map_of("id", get_ref(call, "id"), "name", get_ref(call, "name"), "input",
				json_is_object(input) ? json_incref(input) : json_object()));
	}
	return map_of("role", val_str("assistant"), "content", get_ref(value, "text"), "tool_calls",
		      calls, "reasoning", get_ref(value, "reasoning"));
}
