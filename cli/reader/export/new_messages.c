#include "cli/reader/export/new_messages.h"

#include "proto/bodies.h"
#include "proto/effect_args.h"
#include "proto/vendors/dialect.h"

/* More than the adapter holds, which also forgets a body that a later one replaces. */
#define KEPT_MAX (8 * BODIES_MAX)

static void add_text(struct buf *out, const struct dialect *dialect, json_t *content)
{
	if (json_is_string(content)) {
		buf_puts(out, out->len > 0 ? "\n" : "");
		buf_add(out, json_string_value(content), json_string_length(content));
	}
	FOR_ITEMS(block, content)
		if (!streq(get_str(block, "type"), dialect->answer_type))
			add_text(out, dialect, block);
	if (json_is_object(content)) {
		add_text(out, dialect, json_object_get(content, "text"));
		add_text(out, dialect, json_object_get(content, dialect->content));
	}
}

static void add_message(json_t *messages, const struct dialect *dialect, const char *role,
			json_t *content)
{
	autobuf struct buf text = { 0 };

	add_text(&text, dialect, content);
	if (text.len > 0)
		list_add(messages, map_of("role", val_str(role), "content", val_buf(&text)));
}

static void add_turn(json_t *messages, const struct dialect *dialect, json_t *turn)
{
	const char *role = get_str(turn, "role");
	autojson json_t *answers = json_array();

	dialect->add_answers(answers, turn);
	FOR_ITEMS(item, answers) {
		struct dialect_answer answer = dialect_answer_read(item);

		list_add(messages,
			 map_of("role", val_str("tool"), "id", val_str(answer.id), "name",
				val_str(answer.name), "content", json_incref(answer.text.value)));
	}
	if (streq(role, "user"))
		add_message(messages, dialect, "user", turn);
	else if (streq(role, "system") || streq(role, "developer"))
		add_message(messages, dialect, "system", turn);
}

static json_t *tools_in(const struct dialect *dialect, json_t *body)
{
	autojson json_t *declarations = dialect_declarations(dialect, body);
	json_t *tools = json_object();

	FOR_ITEMS(declared, declarations) {
		const char *name = get_str(declared, "name");
		json_t *schema = NULL;

		for (const char *const *key = dialect->schemas; *key && !schema; key++)
			schema = get_ref(declared, *key);
		map_put(tools, name,
			map_of("type", val_str("function"), "function",
			       map_of("name", val_str(name), "description",
				      get_ref(declared, "description"), "parameters", schema)));
	}
	return tools;
}

static struct new_messages new_messages_in(const struct dialect *dialect, json_t *body)
{
	json_t *turns = json_object_get(body, dialect->turns), *messages = json_array();

	if (dialect->prompt)
		add_message(messages, dialect, "system", json_object_get(body, dialect->prompt));
	if (json_is_string(turns))
		add_message(messages, dialect, "user", turns);
	for (size_t at = dialect_first_new_turn(dialect, body); at < json_array_size(turns); at++)
		add_turn(messages, dialect, json_array_get(turns, at));
	return (struct new_messages){ messages, tools_in(dialect, body) };
}

/* EZAF's own messages have the roles and fields of Chat Completions. */
static struct new_messages own_messages_in(json_t *args)
{
	struct dialect own = openai_chat_dialect;

	own.prompt = "system";
	own.schemas[0] = "input_schema";
	return new_messages_in(&own, args);
}

struct new_messages new_messages_of(json_t *args, json_t *bodies)
{
	const char *format = raw_args_read(model_args_read(args).raw).format;
	const struct dialect *dialect = dialect_find(format);
	json_t *body;
	struct error unused;

	if (!format)
		return own_messages_in(args);
	if (!dialect || body_build(bodies, args, &body, &unused) < 0)
		return (struct new_messages){ 0 };

	struct new_messages news = new_messages_in(dialect, body);
	news.body = body;
	return news;
}

void new_messages_deinit(struct new_messages *news)
{
	json_decref(news->messages);
	json_decref(news->tools);
	json_decref(news->body);
}

void new_messages_keep_body(json_t *bodies, const char *name, json_t *body)
{
	if (name && body)
		map_put_latest(bodies, name, json_incref(body), (size_t)KEPT_MAX);
}
