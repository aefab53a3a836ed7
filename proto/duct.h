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

enum duct_side {
	DUCT_REQUESTER,
	DUCT_HANDLER,
};

struct duct {
	struct channel *channel;
	const char *run, *id; /* borrowed */
	enum duct_side side;

	struct flow sent, received;
	struct buf inbox;
	size_t owed; /* what the messages behind the inbox cost their sender */
	bool sent_end, received_end;
};

void duct_deinit(struct duct *duct);
/* Takes in data, its end, or credit. Returns any other event that the message tells of, or NULL. */
const char *duct_receive(struct duct *duct, const struct message *message);
/* Drops bytes from the front of the inbox. Credit is returned once that is empty. */
void duct_dispose(struct duct *duct, size_t len);

/* How many bytes may be sent now. There is always room for the end. */
size_t duct_room(const struct duct *duct);
void duct_send(struct duct *duct, const char *data, size_t len);
/* Sends as much of `data` as there is room for, and returns how much that was. */
size_t duct_send_some(struct duct *duct, const struct buf *data);
/* Does nothing the second time. */
void duct_send_end(struct duct *duct);
/* For the handler, before any data. */
void duct_send_event(struct duct *duct, const char *event);
