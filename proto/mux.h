/*
 * Messages to frames and back, with no I/O.
 *
 * Frames leave in rounds, in which each effect has one turn, so a flood from one effect delays
 * another by a frame. An effect's messages keep their order; a message about a whole run keeps
 * its place among all of that run's; credit goes ahead of everything.
 *
 * A message larger than a frame travels as pieces, each a msgpack bin, the last one short. Only
 * one message is in pieces at a time, so a receiver holds at most one.
 */
#pragma once

#include "proto/message.h"

struct mux {
	TAILQ_HEAD(queued_list, queued) queue; /* by round */
	uint64_t round;                        /* of the frame sent last */
	uint64_t last_round;                   /* of any frame queued so far */
	size_t backlog;                        /* bytes in the queue */
	struct buf pieces;                     /* of the message that is arriving */
};

void mux_init(struct mux *mux);
void mux_deinit(struct mux *mux);
/* Takes `body` over. Fails for a message beyond the limits. */
int mux_queue(struct mux *mux, enum message_type type, const char *run, const char *id,
	      json_t *body, struct error *err);
/* Replaces `frame` with the next one to send. False if there is none. */
bool mux_next_frame(struct mux *mux, struct buf *frame);
/* Sets `value` to the message that `frame` holds or completes, or to NULL. */
int mux_receive(struct mux *mux, const struct buf *frame, json_t **value, struct error *err);
