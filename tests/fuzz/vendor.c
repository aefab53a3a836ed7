/* A vendor's reply, streamed or whole, and its way back. The program's name is the format's. */
#include "model-adapter/conversation.h"
#include "model-adapter/failure.h"
#include "proto/effect.h"
#include "proto/pack.h"
#include "tests/fuzz/fuzz.h"

static char key[] = "sk-made-up-for-fuzzing";

static void show(void *shown, enum reply_stream stream, const char *text, size_t len)
{
	if (stream == STREAM_TEXT)
		buf_add(shown, text, len);
}

static void check_error(json_t *event)
{
	char origin[] = "the vendor";
	const struct endpoint endpoint = { .key = { key, sizeof key - 1 }, .origin = origin };
	struct failure failure;

	failure_from_event(&failure, &endpoint, event);
	check(!strstr(failure.reason.text, key) && !strchr(failure.reason.text, '\n'));
}

static json_t *conclude(struct reply *reply, bool malformed)
{
	bool whole = reply->complete && !reply->error;
	json_t *value = reply_value(reply), *usage = json_object_get(value, "usage");
	autojson json_t *shown = val_buf(reply->context);
	struct error err;

	reply_estimate(reply, 100, 0, usage);
	check(is_json(value) && pack_check_args(value, &err) > 0);
	check(json_equal(json_object_get(value, "text"), shown));
	check(get_int(usage, "input_tokens", -1) >= 0 && get_int(usage, "output_tokens", -1) >= 0);
	check(whole || streq(get_str(value, "finish"), "error"));
	/* No call can run from a reply that was cut off. */
	FOR_ITEMS(call, json_object_get(value, "tool_calls"))
		check(json_is_null(json_object_get(call, "input")) ||
		      (streq(get_str(value, "finish"), "tools") &&
		       json_is_object(json_object_get(call, "input"))));
	if (reply->error)
		check_error(reply->error);
	map_put(value, "taken", json_boolean(whole && !malformed));
	reply_deinit(reply);
	return value;
}

static json_t *read_stream(const struct format *format, const char *data, size_t len, bool whole)
{
	autopieces struct pieces pieces = { data, len, whole };
	autobuf struct buf shown = { 0 };
	struct reply reply = { format, show, &shown };
	struct error err = { "" };
	bool malformed = false;

	random_restart();
	while (!malformed && pieces_next(&pieces))
		malformed = refused(reply_feed(&reply, pieces.data, pieces.len, &err), &err);
	/* What is left in the parser then depends on the cuts, and the call fails either way. */
	if (!malformed)
		reply_end(&reply, true);
	return conclude(&reply, malformed);
}

static json_t *read_whole(const struct format *format, const char *data, size_t len)
{
	autobuf struct buf shown = { 0 }, body = { 0 };
	struct reply reply = { format, show, &shown };
	struct error err = { "" };

	buf_add(&body, data, len);
	return conclude(&reply, refused(reply_take_whole(&reply, &body, &err), &err));
}

/* A resumed run sends each reply back, so one that was taken must be fit for that. */
static void send_back(const struct format *format, json_t *value)
{
	autojson json_t *known = json_object(), *conversation = NULL;
	json_t *messages = list_of(message_from_reply(value));
	autojson json_t *args = map_of("messages", messages);
	struct error err;

	FOR_ITEMS(call, json_object_get(value, "tool_calls"))
		list_add(messages, map_of("role", val_str("tool"), "tool_call_id",
					  get_ref(call, "id"), "content", val_str("done")));

	struct model_args typed = model_args_read(args);
	check(conversation_build(known, &typed, &conversation, &err) == 0);

	autojson json_t *body = format->body(&(struct body_params){
		"model", "host", .messages = conversation_read(conversation).messages });
	check(is_json(body));
}

void fuzz(const char *data, size_t len)
{
	const struct format *format = format_find(program_invocation_short_name);
	autojson json_t *value = read_stream(format, data, len, true);
	autojson json_t *cut = read_stream(format, data, len, false);
	autojson json_t *whole = read_whole(format, data, len);

	check(json_equal(value, cut));
	if (get_bool(value, "taken"))
		send_back(format, value);
	if (get_bool(whole, "taken"))
		send_back(format, whole);
}
