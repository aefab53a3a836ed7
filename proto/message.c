#include "proto/message.h"

#include <stdarg.h>

enum scope {
	ABOUT_CHANNEL,
	ABOUT_RUN,
	ABOUT_EFFECT,
};

static const char *const statuses[] = {
	"ok", "denied", "error", "timeout", "cancelled", "unknown", NULL,
};

static int check_chunk(json_t *body, struct error *err)
{
	if (json_string_length(json_object_get(body, "text")) > CHUNK_MAX)
		return fail(err, -EMSGSIZE, "its data is longer than %zu bytes", CHUNK_MAX);
	return 0;
}

static int check_result(json_t *body, struct error *err)
{
	const char *status = get_str(body, "status");

	if (!in_list(status, statuses))
		return fail(err, -EBADMSG, "\"%.32s\" is not a status", status);
	if (!streq(status, "ok") && !get_str(body, "reason"))
		return fail(err, -EBADMSG, "\"reason\" is missing");
	return 0;
}

/* clang-format off */
static const struct {
	const char *name;
	enum scope scope;
	const struct field *fields;
	int (*check)(json_t *body, struct error *err);
} types[MSG_COUNT] = {
	[MSG_BYE] = { "bye", ABOUT_CHANNEL, FIELDS(
		{ "reason", FIELD_STRING, REQUIRED }) },
	[MSG_STATUS] = { "status", ABOUT_CHANNEL, FIELDS(
		{ "brief", FIELD_BOOL },
		{ "draining", FIELD_BOOL },
		{ "model", FIELD_STRING },
		{ "checkout", FIELD_STRING },
		{ "problem", FIELD_STRING },
		{ "peers", FIELD_LIST },
		{ "runs", FIELD_LIST },
		{ "counters", FIELD_MAP }) },
	[MSG_GRANTS] = { "grants", ABOUT_CHANNEL, FIELDS(
		{ "peers", FIELD_LIST, REQUIRED }) },
	[MSG_ADMIT] = { "admit", ABOUT_CHANNEL, FIELDS(
		{ "name", FIELD_STRING, REQUIRED },
		{ "public", FIELD_BYTES },
		{ "effects", FIELD_STRINGS }) },
	[MSG_LEDGER] = { "ledger", ABOUT_CHANNEL, FIELDS(
		{ "run", FIELD_STRING },
		{ "start", FIELD_STRING },
		{ "offset", FIELD_COUNT },
		{ "append", FIELD_LIST },
		{ "text", FIELD_BYTES },
		{ "sizes", FIELD_MAP },
		{ "problem", FIELD_STRING }) },
	[MSG_OPEN] = { "open", ABOUT_RUN, FIELDS(
		{ "workspace", FIELD_STRING, REQUIRED },
		{ "mode", FIELD_STRING, REQUIRED },
		{ "task", FIELD_BYTES },
		{ "model", FIELD_STRING },
		{ "agent", FIELD_STRING },
		{ "fold", FIELD_BOOL },
		{ "hold", FIELD_BOOL },
		{ "relay", FIELD_STRING },
		{ "delegate", FIELD_STRING },
		{ "resume", FIELD_MAP },
		{ "policy", FIELD_MAP },
		{ "context_tokens", FIELD_COUNT },
		{ "staged", FIELD_BOOL },
		{ "ui", FIELD_MAP },
		{ "runner", FIELD_STRING },
		{ "jail", FIELD_MAP },
		{ "secrets", FIELD_LIST }) },
	[MSG_OPENED] = { "opened", ABOUT_RUN, FIELDS(
		{ "layers", FIELD_MAP },
		{ "limits", FIELD_MAP },
		{ "git_commit", FIELD_STRING },
		{ "hidden", FIELD_STRINGS },
		{ "secrets", FIELD_LIST },
		{ "inspect", FIELD_LIST }) },
	[MSG_FAILED] = { "failed", ABOUT_RUN, FIELDS(
		{ "reason", FIELD_STRING, REQUIRED }) },
	[MSG_END] = { "end", ABOUT_RUN, FIELDS(
		{ "outcome", FIELD_STRING, REQUIRED },
		{ "reason", FIELD_STRING },
		{ "drain", FIELD_BOOL },
		{ "search", FIELD_BOOL },
		{ "survey", FIELD_COUNT }) },
	[MSG_ENDED] = { "ended", ABOUT_RUN, FIELDS(
		{ "changes", FIELD_LIST },
		{ "changes_complete", FIELD_BOOL },
		{ "git_changes", FIELD_STRINGS },
		{ "searched", FIELD_BOOL },
		{ "outcome", FIELD_STRING },
		{ "reason", FIELD_STRING },
		{ "totals", FIELD_MAP },
		{ "head", FIELD_STRING }) },
	[MSG_START] = { "start", ABOUT_RUN, NO_FIELDS },
	[MSG_GRANT] = { "grant", ABOUT_RUN, FIELDS(
		{ "rules", FIELD_LIST, REQUIRED }) },
	[MSG_TURN] = { "turn", ABOUT_RUN, FIELDS(
		{ "text", FIELD_BYTES, REQUIRED }) },
	[MSG_INTERRUPT] = { "interrupt", ABOUT_RUN, NO_FIELDS },
	[MSG_YIELD] = { "yield", ABOUT_RUN, FIELDS(
		{ "outcome", FIELD_STRING, REQUIRED },
		{ "reason", FIELD_STRING },
		{ "text", FIELD_BYTES }) },
	[MSG_COMPACTION] = { "compaction", ABOUT_RUN, FIELDS(
		{ "messages", FIELD_COUNT, REQUIRED },
		{ "tokens", FIELD_COUNT, REQUIRED }) },
	[MSG_RECORD] = { "record", ABOUT_RUN, FIELDS(
		{ "record", FIELD_MAP, REQUIRED },
		{ "past", FIELD_BOOL }) },
	[MSG_DENIAL] = { "denial", ABOUT_RUN, FIELDS(
		{ "layer", FIELD_STRING, REQUIRED },
		{ "syscall", FIELD_STRING },
		{ "destination", FIELD_STRING },
		{ "request", FIELD_COUNT },
		{ "dropped", FIELD_COUNT }) },
	[MSG_INSPECT] = { "inspect", ABOUT_RUN, FIELDS(
		{ "path", FIELD_STRING, REQUIRED },
		{ "text", FIELD_BYTES, REQUIRED }) },
	[MSG_REQUEST] = { "request", ABOUT_EFFECT, FIELDS(
		{ "effect", FIELD_STRING, REQUIRED },
		{ "args", FIELD_MAP, REQUIRED },
		{ "call", FIELD_STRING },
		{ "origin", FIELD_STRING },
		{ "ui", FIELD_BOOL },
		{ "serve", FIELD_BOOL },
		{ "seq", FIELD_COUNT },
		{ "host", FIELD_STRING },
		{ "port", FIELD_COUNT },
		{ "named", FIELD_STRINGS }) },
	[MSG_ASK] = { "ask", ABOUT_EFFECT, FIELDS(
		{ "effect", FIELD_STRING, REQUIRED },
		{ "args", FIELD_MAP, REQUIRED },
		{ "hash", FIELD_STRING, REQUIRED },
		{ "reason", FIELD_STRING }) },
	[MSG_ANSWER] = { "answer", ABOUT_EFFECT, FIELDS(
		{ "hash", FIELD_STRING, REQUIRED },
		{ "allow", FIELD_BOOL, REQUIRED },
		{ "scope", FIELD_STRING },
		{ "subject", FIELD_STRING_MAP },
		{ "reason", FIELD_STRING }) },
	[MSG_INPUT] = { "input", ABOUT_EFFECT, FIELDS(
		{ "text", FIELD_BYTES },
		{ "eof", FIELD_BOOL },
		{ "rows", FIELD_COUNT },
		{ "cols", FIELD_COUNT }), check_chunk },
	[MSG_CANCEL] = { "cancel", ABOUT_EFFECT, NO_FIELDS },
	[MSG_CREDIT] = { "credit", ABOUT_EFFECT, FIELDS(
		{ "bytes", FIELD_COUNT, REQUIRED }) },
	[MSG_OUTPUT] = { "output", ABOUT_EFFECT, FIELDS(
		{ "stream", FIELD_STRING, REQUIRED },
		{ "text", FIELD_BYTES, REQUIRED }), check_chunk },
	[MSG_RESULT] = { "result", ABOUT_EFFECT, FIELDS(
		{ "status", FIELD_STRING, REQUIRED },
		{ "reason", FIELD_STRING },
		{ "code", FIELD_STRING },
		{ "value", FIELD_MAP }), check_result },
};
/* clang-format on */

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
	if (schema_check(type->fields, message->body, strict, err) < 0 ||
	    (type->check && type->check(message->body, err) < 0))
		return fail_while(err, -EBADMSG, "bad \"%s\" message", name);
	return 0;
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
