#include "model-adapter/conversation.h"

#include <sodium.h>

#include "proto/effect.h"
#include "proto/ledger.h"

#define REMEMBERED_MAX 8

static const struct field tool_fields[] = {
	{ "name", FIELD_STRING, REQUIRED },
	{ "description", FIELD_BYTES },
	{ "input_schema", FIELD_MAP, REQUIRED },
	{ 0 },
};

static const struct field call_fields[] = {
	{ "id", FIELD_STRING, REQUIRED },
	{ "name", FIELD_STRING, REQUIRED },
	{ "input", FIELD_MAP, REQUIRED },
	{ 0 },
};

#define SAID \
	{ "role", FIELD_STRING, REQUIRED }, \
	{ \
		"content", FIELD_BYTES, REQUIRED \
	}

/* clang-format off */
static const struct {
	const char *role;
	const struct field *fields;
} roles[] = {
	{ "system", FIELDS(SAID) },
	{ "user", FIELDS(SAID) },
	{ "assistant", FIELDS(SAID,
		{ "tool_calls", FIELD_LIST },
		{ "reasoning", FIELD_LIST }) },
	{ "tool", FIELDS(SAID,
		{ "tool_call_id", FIELD_STRING, REQUIRED },
		{ "is_error", FIELD_BOOL }) },
};
/* clang-format on */

static int check_message(json_t *message, struct error *err)
{
	FOR_ITEMS(call, json_object_get(message, "tool_calls"))
		if (schema_check(call_fields, call, true, err) < 0)
			return fail_while(err, -EINVAL, "a tool call");
	FOR_EACH(known, roles)
		if (streq(known->role, get_str(message, "role")))
			return schema_check(known->fields, message, true, err);
	return fail(err, -EINVAL, "\"role\" must be system, user, assistant or tool");
}

static int check(json_t *args, struct error *err)
{
	FOR_ITEMS(tool, json_object_get(args, "tools"))
		if (schema_check(tool_fields, tool, true, err) < 0)
			return fail_while(err, -EINVAL,
					  "only function tools are allowed; tools[%zu]", tool_at);
	FOR_ITEMS(message, json_object_get(args, "messages"))
		if (check_message(message, err) < 0)
			return fail_while(err, -EINVAL, "messages[%zu]", message_at);
	return 0;
}

static void add_message(json_t *conversation, json_t *message)
{
	const char *system = get_str(conversation, "system");

	if (streq(get_str(message, "role"), "system"))
		map_put(conversation, "system",
			val_printf("%s%s%s", system ?: "", system ? "\n\n" : "",
				   get_str(message, "content")));
	else
		list_add(json_object_get(conversation, "messages"), json_incref(message));
}

/* A conversation's name is a hash over the name before it and what was added. */
static void extend_name(json_t *conversation, json_t *added)
{
	autojson json_t *link =
		map_of("after", get_ref(conversation, "name"), "added", json_incref(added));
	autofree char *text = json_dumps(link, JSON_COMPACT | JSON_SORT_KEYS) ?: xstrdup("");
	uint8_t hash[HASH_BYTES];

	crypto_generichash(hash, sizeof hash, (uint8_t *)text, strlen(text), NULL, 0);
	map_put(conversation, "name", hash_value(hash));
}

int conversation_build(json_t *known, json_t *args, json_t **conversation, struct error *err)
{
	const char *after = get_str(args, "after");
	json_t *earlier = after ? json_object_get(known, after) : NULL;

	if (after && !earlier)
		return fail(
			err, -ESTALE,
			"the conversation that \"after\" names is not held; send all of it again");
	try(check(args, err));
	if (!after && json_array_size(json_object_get(args, "messages")) == 0)
		return fail(err, -EINVAL, "\"messages\" is empty");

	autojson json_t *added = val_map_strings(args, val_repair, NULL);
	*conversation = json_copy(earlier) ?: json_object();
	map_put(*conversation, "messages",
		json_copy(json_object_get(earlier, "messages")) ?: json_array());
	map_put(*conversation, "system", get_ref(added, "system"));
	map_put(*conversation, "tools", get_ref(added, "tools"));
	FOR_ITEMS(message, json_object_get(added, "messages"))
		add_message(*conversation, message);
	extend_name(*conversation, added);
	return 0;
}

json_t *conversation_remember(json_t *known, json_t *conversation, json_t *value)
{
	autojson json_t *message = message_from_reply(value);

	add_message(conversation, message);
	extend_name(conversation, message);
	map_put_latest(known, get_str(conversation, "name"), json_incref(conversation),
		       REMEMBERED_MAX);
	return get_ref(conversation, "name");
}
