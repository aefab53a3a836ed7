/*
 * One side of an effect that carries a connection: net.connect, jail.listen or jail.dial.
 *
 * The requester's bytes are `input`, ended by `eof`. The handler's are output on the stream "data",
 * and it says what happens to the connection on the stream "event".
 */
#pragma once

#include "proto/channel.h"

#define EVENT_LISTENING "listening"
#define EVENT_CONNECTED "connected"
#define EVENT_EOF "eof"

enum effect_stream_side {
	STREAM_REQUESTER,
	STREAM_HANDLER,
};

struct effect_stream {
	struct channel *channel;
	const char *run, *id; /* borrowed */
	enum effect_stream_side side;

	struct flow sent, received;
	struct buf inbox;
	size_t owed; /* what the messages behind the inbox cost their sender */
	bool sent_end, received_end;
};

void effect_stream_deinit(struct effect_stream *stream);
/* Takes in data, its end, or credit. Returns any other event that the message tells of, or NULL. */
const char *effect_stream_receive(struct effect_stream *stream, const struct message *message);
/* Drops bytes from the front of the inbox. Credit is returned once that is empty. */
void effect_stream_dispose(struct effect_stream *stream, size_t len);

/* How many bytes may be sent now. There is always room for the end. */
size_t effect_stream_room(const struct effect_stream *stream);
void effect_stream_send(struct effect_stream *stream, const char *data, size_t len);
/* Sends as much of `data` as there is room for, and returns how much that was. */
size_t effect_stream_send_some(struct effect_stream *stream, const struct buf *data);
/* Does nothing the second time. */
void effect_stream_send_end(struct effect_stream *stream);
/* For the handler, before any data. */
void effect_stream_send_event(struct effect_stream *stream, const char *event);
