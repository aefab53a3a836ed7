#include "model-adapter/conversation.h"

#include <sodium.h>

#include "proto/effect.h"
#include "proto/ledger.h"
#include "proto/vendors/format.h"

#define REMEMBERED_MAX 8

static const struct field call_fields[] = {
	{ "id", FIELD_STRING, REQUIRED },
	{ "name", FIELD_STRING, REQUIRED },
	{ "input", FIELD_MAP, REQUIRED },
	{ 0 },
};

/* clang-format off */
#define SAID { "role", FIELD_STRING, REQUIRED }, { "content", FIELD_BYTES, REQUIRED }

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

static int check_message(json_t *item, struct error *err)
{
	struct model_message message = model_message_read(item);

	FOR_ITEMS(call, message.tool_calls)
		if (schema_check(call_fields, call, true, err) < 0)
			return fail_while(err, -EINVAL, "a tool call");
	FOR_EACH(known, roles)
		if (streq(known->role, message.role))
			return schema_check(known->fields, item, true, err);
	return fail(err, -EINVAL, "\"role\" must be system, user, assistant or tool");
}

static int check(const struct model_args *args, struct error *err)
{
	FOR_ITEMS(tool, args->tools)
		if (schema_check(SCHEMA_FIELDS(OFFERED_TOOL), tool, true, err) < 0)
			return fail_while(err, -EINVAL,
					  "only function tools are allowed; tools[%zu]", tool_at);
	FOR_ITEMS(message, args->messages)
		if (check_message(message, err) < 0)
			return fail_while(err, -EINVAL, "messages[%zu]", message_at);
	return 0;
}

static void add_message(json_t *conversation, json_t *item)
{
	struct conversation so_far = conversation_read(conversation);
	struct model_message message = model_message_read(item);

	if (streq(message.role, "system"))
		map_put(conversation, "system",
			val_printf("%s%s%s", so_far.system.data, so_far.system.value ? "\n\n" : "",
				   message.content.data));
	else
		json_array_append(so_far.messages, item);
}

/* A conversation's name is a hash over the name before it and what was added. */
static void extend_name(json_t *conversation, json_t *added)
{
	autojson json_t *link = map_of("after", val_str(conversation_read(conversation).name),
				       "added", json_incref(added));
	autofree char *text = json_dumps(link, JSON_COMPACT | JSON_SORT_KEYS) ?: xstrdup("");
	uint8_t hash[HASH_BYTES];

	crypto_generichash(hash, sizeof hash, (uint8_t *)text, strlen(text), NULL, 0);
	map_put(conversation, "name", hash_value(hash));
}

int conversation_build(json_t *known, const struct model_args *args, json_t **conversation,
		       struct error *err)
{
	const char *after = args->after;
	json_t *earlier = after ? json_object_get(known, after) : NULL;

	if (after && !earlier)
		return fail(
			err, -ESTALE,
			"the conversation that \"after\" names is not held; send all of it again");
	try(check(args, err));
	if (!after && json_array_size(args->messages) == 0)
		return fail(err, -EINVAL, "\"messages\" is empty");

	autojson json_t *repaired = val_map_strings(args->map, val_repair, NULL);
	struct model_args added = model_args_read(repaired);

	*conversation = json_copy(earlier) ?: json_object();
	map_put(*conversation, "messages",
		json_copy(conversation_read(earlier).messages) ?: json_array());
	map_put(*conversation, "system", json_incref(added.system.value));
	map_put(*conversation, "tools", json_incref(added.tools));
	FOR_ITEMS(message, added.messages)
		add_message(*conversation, message);
	extend_name(*conversation, repaired);
	return 0;
}

json_t *conversation_remember(json_t *known, json_t *conversation, json_t *value)
{
	autojson json_t *message = message_from_reply(value);

	add_message(conversation, message);
	extend_name(conversation, message);

	const char *name = conversation_read(conversation).name;
	map_put_latest(known, name, json_incref(conversation), REMEMBERED_MAX);
	return val_str(name);
}
