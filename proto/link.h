/*
 * The bytes of a channel, with no I/O: length-prefixed frames, the handshake, then one
 * secretstream each way.
 *
 * A link starts with an introduction: each side sends its public key, and the handshake proves that
 * it holds the secret. On a socket pair from a trusted parent, that is all. Otherwise the dialler's
 * identity says which router it expects, and the router looks the dialler's key up.
 */
#pragma once

#include <sodium.h>

#include "common/buf.h"
#include "common/fail.h"
#include "proto/noise.h"

#define LINK_PROLOGUE "ezaf/1"

enum link_side {
	LINK_DIAL,   /* a peer of the router */
	LINK_ANSWER, /* the router */
	LINK_PLAIN,  /* frames only: between the broker and a jail's init, which holds no key */
};

struct link {
	enum link_side side;
	enum link_phase {
		LINK_INTRODUCTION,
		LINK_HANDSHAKE,
		LINK_STREAM_HEADER,
		LINK_OPEN,
	} phase;
	const struct identity *self;
	uint8_t pinned[NOISE_KEY], receive_key[NOISE_KEY];
	struct noise noise;
	crypto_secretstream_xchacha20poly1305_state sending, receiving;
	struct buf wire; /* to be written to the socket */
};

void link_init(struct link *link, enum link_side side, const struct identity *self);
void link_deinit(struct link *link);
bool link_can_send(const struct link *link);
/* Appends one frame of at most FRAME_MAX bytes to `link->wire`. */
void link_send(struct link *link, const void *frame, size_t len);
/*
 * Takes one frame from the front of `data`. Returns how many bytes that used, or 0 if more are
 * needed. What it held is appended to `frame`; a step of the handshake holds nothing.
 */
ssize_t link_receive(struct link *link, const void *data, size_t len, struct buf *frame,
		     struct error *err);
