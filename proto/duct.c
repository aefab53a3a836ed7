#include "proto/duct.h"

#define END_COST (FLOW_MESSAGE_COST + sizeof EVENT_EOF)

void duct_deinit(struct duct *duct)
{
	buf_free(&duct->inbox);
}

const char *duct_receive(struct duct *duct, const struct message *message)
{
	bool is_event = streq(get_str(message->body, "stream"), "event");
	size_t len;
	const char *text = get_bytes(message->body, "text", &len);

	if (message->type == MSG_CREDIT)
		flow_credit(&duct->sent, (size_t)get_int(message->body, "bytes", 0));
	if (message->type != MSG_INPUT && message->type != MSG_OUTPUT)
		return NULL;
	if (!is_event && !duct->received_end)
		buf_add(&duct->inbox, text, len);
	duct->received_end |= is_event ? streq(text, EVENT_EOF) : get_bool(message->body, "eof");
	duct->owed += len + FLOW_MESSAGE_COST;
	duct_dispose(duct, 0);
	return is_event && !streq(text, EVENT_EOF) ? text : NULL;
}

void duct_dispose(struct duct *duct, size_t len)
{
	if (len > 0)
		buf_drop_front(&duct->inbox, len);
	if (duct->inbox.len == 0 && duct->owed > 0)
		channel_consumed(duct->channel, duct->run, duct->id, &duct->received,
				 steal_as(duct->owed, 0) - FLOW_MESSAGE_COST);
}

size_t duct_room(const struct duct *duct)
{
	return duct->sent_end ? 0 : MAX(flow_room(&duct->sent), END_COST) - END_COST;
}

/* Takes `body` over. */
static void send_body(struct duct *duct, json_t *body)
{
	struct error unused;

	flow_spend(&duct->sent, json_string_length(json_object_get(body, "text")), &unused);
	channel_send(duct->channel, duct->side == DUCT_HANDLER ? MSG_OUTPUT : MSG_INPUT, duct->run,
		     duct->id, body);
}

void duct_send(struct duct *duct, const char *data, size_t len)
{
	send_body(duct, map_of("stream", duct->side == DUCT_HANDLER ? val_str("data") : NULL,
			       "text", val_bytes(data, len)));
}

void duct_send_event(struct duct *duct, const char *event)
{
	send_body(duct, map_of("stream", val_str("event"), "text", val_str(event)));
}

size_t duct_send_some(struct duct *duct, const struct buf *data)
{
	size_t sent = 0;

	for (size_t len; (len = MIN(duct_room(duct), data->len - sent)) > 0; sent += len)
		duct_send(duct, data->data + sent, len);
	return sent;
}

void duct_send_end(struct duct *duct)
{
	if (steal_as(duct->sent_end, true))
		return;
	if (duct->side == DUCT_HANDLER)
		duct_send_event(duct, EVENT_EOF);
	else
		send_body(duct, map_of("eof", json_true()));
}
