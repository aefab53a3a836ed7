#include "cli/confined/gateway/dialect.h"

/* The last row stands for any other status. */
static const struct kind {
	int status;
	const char *type, *google;
} kinds[] = {
	{ 401, "authentication_error", "UNAUTHENTICATED" },
	{ 402, "billing_error", "FAILED_PRECONDITION" },
	{ 403, "permission_error", "PERMISSION_DENIED" },
	{ 404, "not_found_error", "NOT_FOUND" },
	{ 413, "request_too_large", "INVALID_ARGUMENT" },
	{ 502, "api_error", "UNAVAILABLE" },
	{ 504, "timeout_error", "DEADLINE_EXCEEDED" },
	{ 400, "invalid_request_error", "INVALID_ARGUMENT" },
};

static const struct kind *kind_of(int status)
{
	FOR_EACH(kind, kinds)
		if (kind->status == status)
			return kind;
	return &kinds[ARRAY_SIZE(kinds) - 1];
}

static json_t *anthropic_error(int status, const char *message)
{
	return map_of("type", val_str("error"), "error",
		      map_of("type", val_str(kind_of(status)->type), "message", val_str(message)));
}

static json_t *openai_error(int status, const char *message)
{
	return map_of("error",
		      map_of("message", val_str(message), "type", val_str(kind_of(status)->type),
			     "param", json_null(), "code", json_null()));
}

static json_t *gemini_error(int status, const char *message)
{
	return map_of("error", map_of("code", val_int(status), "message", val_str(message),
				      "status", val_str(kind_of(status)->google)));
}

static bool has_models_role(json_t *turn)
{
	return streq(get_str(turn, "role"), "assistant") || streq(get_str(turn, "role"), "model");
}

static bool is_models_item(json_t *item)
{
	return has_models_role(item) ||
	       (get_str(item, "call_id") && !json_object_get(item, "output"));
}

/* Of a string, or of a list of blocks. */
static json_t *text_of(json_t *content)
{
	autobuf struct buf text = { 0 };

	if (json_is_string(content))
		return json_incref(content);
	FOR_ITEMS(block, content)
		if (get_str(block, "text"))
			buf_printf(&text, "%s%s", text.len > 0 ? "\n" : "", get_str(block, "text"));
	return val_buf(&text);
}

static void add_answer(json_t *answers, const char *id, const char *name, json_t *content,
		       bool is_error)
{
	list_add(answers, map_of("id", val_str(id), "name", val_str(name), "text", text_of(content),
				 "is_error", json_boolean(is_error)));
}

static void anthropic_answers(json_t *answers, json_t *turn)
{
	FOR_ITEMS(block, json_object_get(turn, "content"))
		if (streq(get_str(block, "type"), "tool_result"))
			add_answer(answers, get_str(block, "tool_use_id"), NULL,
				   json_object_get(block, "content"), get_bool(block, "is_error"));
}

static void openai_answers(json_t *answers, json_t *item)
{
	if (json_object_get(item, "output"))
		add_answer(answers, get_str(item, "call_id"), NULL, json_object_get(item, "output"),
			   streq(get_str(item, "status"), "failed"));
}

static void openai_chat_answers(json_t *answers, json_t *turn)
{
	if (streq(get_str(turn, "role"), "tool"))
		add_answer(answers, get_str(turn, "tool_call_id"), NULL,
			   json_object_get(turn, "content"), false);
}

static void gemini_answers(json_t *answers, json_t *turn)
{
	FOR_ITEMS(part, json_object_get(turn, "parts")) {
		json_t *answer = json_object_get(part, "functionResponse")
					 ?: json_object_get(part, "function_response");
		json_t *response = json_object_get(answer, "response");
		const char *said = get_str(response, "error") ?: get_str(response, "output");
		autofree char *whole = said ? NULL : json_dumps(response, JSON_COMPACT);
		autojson json_t *text = val_str(said ?: whole);

		if (answer)
			add_answer(answers, get_str(answer, "id"), get_str(answer, "name"), text,
				   json_object_get(response, "error"));
	}
}

const struct dialect anthropic_dialect = {
	.format = "anthropic",
	.turns = "messages",
	.headers = { "anthropic-beta", "anthropic-version" },
	.error = anthropic_error,
	.is_models = has_models_role,
	.add_answers = anthropic_answers,
};

const struct dialect openai_dialect = {
	.format = "openai",
	.turns = "input",
	.headers = { "openai-beta", "x-openai-internal-codex-responses-lite" },
	.error = openai_error,
	.is_models = is_models_item,
	.add_answers = openai_answers,
};

const struct dialect openai_chat_dialect = {
	.format = "openai-chat",
	.turns = "messages",
	.headers = { "openai-beta" },
	.error = openai_error,
	.is_models = has_models_role,
	.add_answers = openai_chat_answers,
};

const struct dialect gemini_dialect = {
	.format = "gemini",
	.turns = "contents",
	.error = gemini_error,
	.is_models = has_models_role,
	.add_answers = gemini_answers,
};

/* A declaration has a name, or holds other declarations under one of these. */
static void add_names(json_t *names, json_t *declared)
{
	static const char *const holders[] = {
		"tools",
		"tool",
		"definition",
		"function",
		"custom",
		"functionDeclarations",
		"function_declarations",
	};
	bool holds = false;

	FOR_ITEMS(item, declared)
		add_names(names, item);
	FOR_EACH(holder, holders) {
		json_t *held = json_object_get(declared, *holder);

		if (held)
			add_names(names, held);
		holds |= held != NULL;
	}
	if (!holds)
		list_add(names, val_str(get_str(declared, "name")));
}

json_t *dialect_tools(const struct dialect *dialect, json_t *body)
{
	json_t *names = json_array();

	add_names(names, json_object_get(body, "tools"));
	add_names(names, json_object_get(body, "functions"));
	FOR_ITEMS(turn, json_object_get(body, dialect->turns)) {
		add_names(names, json_object_get(turn, "tools"));
		FOR_ITEMS(block, json_object_get(turn, "content"))
			if (streq(get_str(block, "type"), "tool_addition"))
				add_names(names, block);
	}
	return names;
}

json_t *dialect_answers(const struct dialect *dialect, json_t *body, size_t seen)
{
	json_t *turns = json_object_get(body, dialect->turns), *answers = json_array();
	size_t at = json_array_size(turns);

	while (at > 0 && !dialect->is_models(json_array_get(turns, at - 1)))
		at--;
	for (at = MIN(at, seen); at < json_array_size(turns); at++)
		dialect->add_answers(answers, json_array_get(turns, at));
	return answers;
}
