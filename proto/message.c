#include "proto/message.h"

#include "proto/jail.h"
#include <stdarg.h>

enum scope {
	ABOUT_CHANNEL,
	ABOUT_RUN,
	ABOUT_EFFECT,
};

static const char *const statuses[] = {
	"ok", "denied", "error", "timeout", "cancelled", "unknown", NULL,
};

static const struct {
	const char *name;
	enum scope scope;
	const struct field *fields;
} types[MSG_COUNT] = {
#define M(NAME, name, scope, LIST) [MSG_##NAME] = { #name, scope, SCHEMA_FIELDS(LIST) },
	MESSAGES(M)
#undef M
};

static void read_body(struct message *message)
{
#define M(NAME, name, ...) \
	if (message->type == MSG_##NAME) \
		message->name = name##_message_read(message->body);
	MESSAGES(M)
#undef M
	if (message->request.ui)
		message->request.jail = UI_JAIL;
}

static int check_body(const struct message *message, struct error *err)
{
	const struct result_message *result = &message->result;

	if (message->input.text.len > CHUNK_MAX || message->output.text.len > CHUNK_MAX)
		return fail(err, -EMSGSIZE, "its data is longer than %zu bytes", CHUNK_MAX);
	if (result->status && !in_list(result->status, statuses))
		return fail(err, -EBADMSG, "\"%.32s\" is not a status", result->status);
	if (result->status && !streq(result->status, "ok") && !result->reason)
		return fail(err, -EBADMSG, "\"reason\" is missing");
	return 0;
}

const char *message_name(enum message_type type)
{
	return types[type].name;
}

json_t *message_encode(enum message_type type, const char *run, const char *id, json_t *body)
{
	json_t *value = json_array();

	list_add(value, val_str(types[type].name));
	list_add(value, val_str(run));
	list_add(value, val_str(id));
	list_add(value, body ?: json_object());
	return value;
}

static const char *word_at(json_t *value, size_t index, size_t max)
{
	json_t *item = json_array_get(value, index);
	const char *word = json_string_value(item);

	return word && strnlen(word, max) == json_string_length(item) ? word : NULL;
}

int message_decode(json_t *value, bool strict, struct message *message, struct error *err)
{
	const char *name = word_at(value, 0, 32);

	*message = (struct message){ .run = word_at(value, 1, RUN_ID_MAX),
				     .id = word_at(value, 2, EFFECT_ID_MAX),
				     .body = json_array_get(value, 3) };
	if (json_array_size(value) != 4 || !name || !message->run || !message->id)
		return fail(err, -EBADMSG, "a message must be [type, run, id, body]");
	while (!streq(types[message->type].name, name))
		if (++message->type == MSG_COUNT)
			return fail(err, -ENOMSG, "there is no message \"%s\"", name);

	__auto_type type = &types[message->type];
	if ((*message->run != '\0') != (type->scope >= ABOUT_RUN) ||
	    (*message->id != '\0') != (type->scope == ABOUT_EFFECT))
		return fail(err, -EBADMSG, "bad \"%s\" message: wrong use of run and id", name);
	read_body(message);
	if (schema_check(type->fields, message->body, strict, err) < 0 ||
	    check_body(message, err) < 0)
		return fail_while(err, -EBADMSG, "bad \"%s\" message", name);
	return 0;
}

json_t *open_further_jails(const struct open_message *open)
{
	json_t *jails = json_copy(open->jails) ?: json_object();

	map_put(jails, UI_JAIL, json_incref(open->ui));
	return jails;
}

json_t *result_failure(const char *status, const char *format, ...)
{
	struct error reason;
	va_list args;

	va_start(args, format);
	vsnprintf(reason.text, sizeof reason.text, format, args);
	va_end(args);
	return map_of("status", val_str(status), "reason", val_str(reason.text));
}

json_t *result_ok(json_t *value)
{
	return map_of("status", val_str("ok"), "value", value ?: json_object());
}
