#include "proto/link.h"

#include <endian.h>

#include "proto/bounds.h"

#define PREFIX sizeof(uint32_t)
#define PROLOGUE_LEN (sizeof LINK_PROLOGUE - 1)
#define SEAL crypto_secretstream_xchacha20poly1305_ABYTES
#define STREAM_HEADER crypto_secretstream_xchacha20poly1305_HEADERBYTES
/* All that a stranger can make us hold. */
#define HANDSHAKE_FRAME_MAX ((size_t)256)

static uint8_t *add_frame(struct link *link, size_t len)
{
	uint32_t prefix = htobe32((uint32_t)len);

	buf_add(&link->wire, &prefix, PREFIX);
	char *frame = buf_reserve(&link->wire, len);
	buf_commit(&link->wire, len);
	return (uint8_t *)frame;
}

void link_init(struct link *link, enum link_side side, const struct identity *self)
{
	*link = (struct link){ .side = side, .self = self };
	if (side == LINK_PLAIN)
		link->phase = LINK_OPEN;
	else
		memcpy(add_frame(link, NOISE_KEY), self->public, NOISE_KEY);
}

void link_deinit(struct link *link)
{
	buf_free(&link->wire);
	sodium_memzero(link, sizeof *link);
}

bool link_can_send(const struct link *link)
{
	return link->phase >= LINK_STREAM_HEADER;
}

void link_send(struct link *link, const void *frame, size_t len)
{
	if (link->side == LINK_PLAIN)
		memcpy(add_frame(link, len), frame, len);
	else
		crypto_secretstream_xchacha20poly1305_push(
			&link->sending, add_frame(link, len + SEAL), NULL, frame, len, NULL, 0, 0);
}

static int on_introduction(struct link *link, const uint8_t *frame, size_t len, struct error *err)
{
	uint8_t first[NOISE_FIRST];

	if (len != NOISE_KEY)
		return fail(err, -EPROTO, "it did not introduce itself with a public key");
	if (link->side == LINK_DIAL && !sodium_is_zero(link->self->router, NOISE_KEY) &&
	    sodium_memcmp(link->self->router, frame, NOISE_KEY) != 0)
		return fail(
			err, -EACCES,
			"it is not the router that this identity was made for. Check --connect and --identity");
	memcpy(link->pinned, frame, NOISE_KEY);
	noise_start(&link->noise, LINK_PROLOGUE, link->self,
		    link->side == LINK_DIAL ? link->pinned : NULL);
	if (link->side == LINK_ANSWER)
		return 0;
	if (!noise_write_first(&link->noise, first))
		return fail(err, -EPROTO, "its public key is not sound");
	/* The version also goes in the clear, only so that a mismatch can be named. */
	memcpy(mempcpy(add_frame(link, PROLOGUE_LEN + NOISE_FIRST), LINK_PROLOGUE, PROLOGUE_LEN),
	       first, NOISE_FIRST);
	return 0;
}

static int other_version(struct error *err)
{
	return fail(err, -EPROTO,
		    "it does not speak " LINK_PROLOGUE "; use one version of EZAF throughout");
}

static int answer(struct link *link, const uint8_t *frame, size_t len, struct error *err)
{
	uint8_t second[NOISE_SECOND];

	if (len != PROLOGUE_LEN + NOISE_FIRST || memcmp(frame, LINK_PROLOGUE, PROLOGUE_LEN) != 0) {
		memcpy(add_frame(link, PROLOGUE_LEN), LINK_PROLOGUE, PROLOGUE_LEN);
		return other_version(err);
	}
	if (!noise_read_first(&link->noise, frame + PROLOGUE_LEN))
		return fail(err, -EACCES, "its handshake is forged, or meant for another router");
	if (sodium_memcmp(link->noise.remote, link->pinned, NOISE_KEY) != 0)
		return fail(err, -EACCES, "its identity is unknown");
	if (!noise_write_second(&link->noise, second))
		return fail(err, -EPROTO, "its public key is not sound");
	memcpy(add_frame(link, NOISE_SECOND), second, NOISE_SECOND);
	return 0;
}

static int on_handshake(struct link *link, const uint8_t *frame, size_t len, struct error *err)
{
	uint8_t send_key[NOISE_KEY];

	if (link->side == LINK_ANSWER) {
		try(answer(link, frame, len, err));
		noise_split(&link->noise, link->receive_key, send_key);
	} else if (len == NOISE_SECOND && noise_read_second(&link->noise, frame)) {
		noise_split(&link->noise, send_key, link->receive_key);
	} else if (len != NOISE_SECOND) {
		return other_version(err);
	} else {
		return fail(err, -EACCES, "it does not hold the router's pinned key");
	}
	crypto_secretstream_xchacha20poly1305_init_push(&link->sending,
							add_frame(link, STREAM_HEADER), send_key);
	sodium_memzero(send_key, sizeof send_key);
	return 0;
}

static int on_stream_header(struct link *link, const uint8_t *frame, size_t len, struct error *err)
{
	if (len != STREAM_HEADER)
		return fail(err, -EPROTO, "its stream header is malformed");
	crypto_secretstream_xchacha20poly1305_init_pull(&link->receiving, frame, link->receive_key);
	sodium_memzero(link->receive_key, sizeof link->receive_key);
	return 0;
}

static int (*const steps[])(struct link *, const uint8_t *, size_t, struct error *) = {
	[LINK_INTRODUCTION] = on_introduction,
	[LINK_HANDSHAKE] = on_handshake,
	[LINK_STREAM_HEADER] = on_stream_header,
};

static int unseal(struct link *link, const uint8_t *sealed, size_t len, struct buf *frame,
		  struct error *err)
{
	uint8_t tag;

	if (crypto_secretstream_xchacha20poly1305_pull(&link->receiving,
						       (uint8_t *)buf_reserve(frame, len), NULL,
						       &tag, sealed, len, NULL, 0) != 0 ||
	    tag != 0)
		return fail(err, -EBADMSG, "a frame was forged, replayed or out of order");
	buf_commit(frame, len - SEAL);
	return 0;
}

ssize_t link_receive(struct link *link, const void *data, size_t len, struct buf *frame,
		     struct error *err)
{
	bool open = link->phase == LINK_OPEN;
	size_t overhead = open && link->side != LINK_PLAIN ? SEAL : 0;
	size_t max = open ? FRAME_MAX + overhead : HANDSHAKE_FRAME_MAX;
	uint32_t prefix;

	if (len < PREFIX)
		return 0;
	memcpy(&prefix, data, PREFIX);
	size_t size = be32toh(prefix);
	if (size <= overhead || size > max)
		return fail(err, -EMSGSIZE,
			    "a frame of %zu bytes is outside the limits (%zu to %zu)", size,
			    overhead + 1, max);
	if (len - PREFIX < size)
		return 0;

	const uint8_t *body = (const uint8_t *)data + PREFIX;
	if (!open) {
		try(steps[link->phase](link, body, size, err));
		link->phase++;
	} else if (link->side == LINK_PLAIN) {
		buf_add(frame, body, size);
	} else {
		try(unseal(link, body, size, frame, err));
	}
	return (ssize_t)(PREFIX + size);
}
