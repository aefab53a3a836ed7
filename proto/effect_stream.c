#include "proto/effect_stream.h"

#define END_COST (FLOW_MESSAGE_COST + sizeof EVENT_EOF)

void effect_stream_deinit(struct effect_stream *stream)
{
	buf_free(&stream->inbox);
}

const char *effect_stream_receive(struct effect_stream *stream, const struct message *message)
{
	bool is_event = streq(message->output.stream, "event");
	struct bytes text = message->type == MSG_INPUT ? message->input.text : message->output.text;

	if (message->type == MSG_CREDIT)
		flow_credit(&stream->sent, (size_t)message->credit.bytes);
	if (message->type != MSG_INPUT && message->type != MSG_OUTPUT)
		return NULL;
	if (!is_event && !stream->received_end)
		buf_add(&stream->inbox, text.data, text.len);
	stream->received_end |= is_event ? streq(text.data, EVENT_EOF) : message->input.eof;
	stream->owed += text.len + FLOW_MESSAGE_COST;
	effect_stream_dispose(stream, 0);
	return is_event && !streq(text.data, EVENT_EOF) ? text.data : NULL;
}

void effect_stream_dispose(struct effect_stream *stream, size_t len)
{
	if (len > 0)
		buf_drop_front(&stream->inbox, len);
	if (stream->inbox.len == 0 && stream->owed > 0)
		channel_consumed(stream->channel, stream->run, stream->id, &stream->received,
				 steal_as(stream->owed, 0) - FLOW_MESSAGE_COST);
}

size_t effect_stream_room(const struct effect_stream *stream)
{
	return stream->sent_end ? 0 : MAX(flow_room(&stream->sent), END_COST) - END_COST;
}

/* Takes `body` over. Its text is `len` bytes long. */
static void send_body(struct effect_stream *stream, size_t len, json_t *body)
{
	struct error unused;

	flow_spend(&stream->sent, len, &unused);
	channel_send(stream->channel, stream->side == STREAM_HANDLER ? MSG_OUTPUT : MSG_INPUT,
		     stream->run, stream->id, body);
}

void effect_stream_send(struct effect_stream *stream, const char *data, size_t len)
{
	send_body(stream, len,
		  map_of("stream", stream->side == STREAM_HANDLER ? val_str("data") : NULL, "text",
			 val_bytes(data, len)));
}

void effect_stream_send_event(struct effect_stream *stream, const char *event)
{
	send_body(stream, strlen(event),
		  map_of("stream", val_str("event"), "text", val_str(event)));
}

size_t effect_stream_send_some(struct effect_stream *stream, const struct buf *data)
{
	size_t sent = 0;

	for (size_t len; (len = MIN(effect_stream_room(stream), data->len - sent)) > 0; sent += len)
		effect_stream_send(stream, data->data + sent, len);
	return sent;
}

void effect_stream_send_end(struct effect_stream *stream)
{
	if (steal_as(stream->sent_end, true))
		return;
	if (stream->side == STREAM_HANDLER)
		effect_stream_send_event(stream, EVENT_EOF);
	else
		send_body(stream, 0, map_of("eof", json_true()));
}
