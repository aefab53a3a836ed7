#include "cli/reader/export/new_messages.h"

#include "cli/confined/gateway/dialect.h"
#include "proto/bodies.h"

/* More than the adapter holds, which also forgets a body that a later one replaces. */
#define KEPT_MAX (8 * BODIES_MAX)

static const struct dialect *const dialects[] = { &anthropic_dialect, &gemini_dialect,
						  &openai_dialect, &openai_chat_dialect };

/* Vendors nest it differently, but under the same few names. */
static void add_text(struct buf *out, json_t *content)
{
	static const char *const holders[] = { "text", "content", "parts" };

	if (json_is_string(content)) {
		buf_puts(out, out->len > 0 ? "\n" : "");
		buf_add(out, json_string_value(content), json_string_length(content));
	}
	FOR_ITEMS(block, content)
		if (!streq(get_str(block, "type"), "tool_result"))
			add_text(out, block);
	FOR_EACH(holder, holders)
		if (json_object_get(content, *holder))
			add_text(out, json_object_get(content, *holder));
}

static void add_message(json_t *messages, const char *role, json_t *content)
{
	autobuf struct buf text = { 0 };

	add_text(&text, content);
	if (text.len > 0)
		list_add(messages, map_of("role", val_str(role), "content", val_buf(&text)));
}

static void add_tools(json_t *tools, json_t *declared)
{
	static const char *const holders[] = { "tools", "function", "functionDeclarations" };
	const char *name = get_str(declared, "name");

	FOR_ITEMS(item, declared)
		add_tools(tools, item);
	FOR_EACH(holder, holders) {
		if (json_object_get(declared, *holder)) {
			add_tools(tools, json_object_get(declared, *holder));
			return;
		}
	}
	if (!name)
		return;

	json_t *schema = get_ref(declared, "input_schema")
				 ?: get_ref(declared, "parameters")
					    ?: get_ref(declared, "parametersJsonSchema");
	map_put(tools, name,
		map_of("type", val_str("function"), "function",
		       map_of("name", val_str(name), "description",
			      get_ref(declared, "description"), "parameters", schema)));
}

static void add_turn(json_t *messages, const struct dialect *dialect, json_t *turn)
{
	const char *role = get_str(turn, "role");
	autojson json_t *answers = json_array();

	dialect->add_answers(answers, turn);
	FOR_ITEMS(answer, answers)
		list_add(messages,
			 map_of("role", val_str("tool"), "id", get_ref(answer, "id"), "name",
				get_ref(answer, "name"), "content", get_ref(answer, "text")));
	if (streq(role, "user"))
		add_message(messages, "user", turn);
	else if (streq(role, "system") || streq(role, "developer"))
		add_message(messages, "system", turn);
}

static json_t *new_messages_in(const struct dialect *dialect, json_t *body)
{
	static const char *const prompts[] = { "system", "instructions", "systemInstruction" };
	json_t *turns = json_object_get(body, dialect->turns);
	json_t *messages = json_array(), *tools = json_object();
	size_t at = json_array_size(turns);

	FOR_EACH(prompt, prompts)
		add_message(messages, "system", json_object_get(body, *prompt));
	if (json_is_string(turns))
		add_message(messages, "user", turns);
	while (at > 0 && !dialect->is_models(json_array_get(turns, at - 1)))
		at--;
	for (; at < json_array_size(turns); at++)
		add_turn(messages, dialect, json_array_get(turns, at));
	add_tools(tools, body);
	return map_of("messages", messages, "tools", tools);
}

json_t *new_messages_of(json_t *args, json_t *bodies)
{
	const char *format = get_str(json_object_get(args, "raw"), "format");
	autojson json_t *body = NULL;
	struct error unused;

	/* EZAF's own messages have the roles and fields of Chat Completions. */
	if (!format)
		return new_messages_in(&openai_chat_dialect, args);
	FOR_EACH(dialect, dialects) {
		if (!streq((*dialect)->format, format) ||
		    body_build(bodies, args, &body, &unused) < 0)
			continue;

		json_t *news = new_messages_in(*dialect, body);
		map_put(news, "body", steal(body));
		return news;
	}
	return json_object();
}

void told_keep(json_t *bodies, const char *name, json_t *body)
{
	if (name && body)
		map_put_latest(bodies, name, json_incref(body), (size_t)KEPT_MAX);
}
