#include "model-adapter/format.h"

#include "common/text.h"

const struct format *format_find(const char *name)
{
	static const struct format *const formats[] = { &anthropic_format, &gemini_format,
							&openai_format, &openai_chat_format };

	FOR_EACH(format, formats)
		if (streq((*format)->name, name))
			return *format;
	return NULL;
}

json_t *copy_strings(json_t *from, const char *const *names)
{
	json_t *copy = json_object();

	for (; *names; names++)
		if (get_str(from, *names))
			map_put(copy, *names, get_ref(from, *names));
	return copy;
}

json_t *tool_declaration(json_t *tool, const char *schema_key)
{
	return map_of("name", get_ref(tool, "name"), "description", get_ref(tool, "description"),
		      schema_key, get_ref(tool, "input_schema"));
}

void add_turn(json_t *turns, const char *role, const char *key, json_t *parts)
{
	json_t *last = json_array_get(turns, json_array_size(turns) - 1);

	if (streq(get_str(last, "role"), role))
		json_array_extend(json_object_get(last, key), parts);
	else if (json_array_size(parts) > 0)
		list_add(turns, map_of("role", val_str(role), key, json_incref(parts)));
	json_decref(parts);
}

json_t *replay_text(struct replay *replay, int64_t length)
{
	size_t whole;
	const char *text = get_bytes(replay->message, "content", &whole) + replay->text;
	/* Redaction may have moved the characters since the lengths were taken. */
	size_t len = utf8_whole(text, MIN((size_t)MAX(length, 0), whole - replay->text));

	replay->text += len;
	return len > 0 ? val_bytes(text, len) : NULL;
}

json_t *replay_call(struct replay *replay)
{
	json_t *call =
		json_array_get(json_object_get(replay->message, "tool_calls"), replay->calls);

	replay->calls += call != NULL;
	return call;
}
