#include "proto/mux.h"

#include "proto/pack.h"

/* A piece is always a bin 16: this marker, two bytes of length, and the data. */
#define PIECE_MARKER 0xc5
#define PIECE_HEADER 3
#define PIECE_MAX (FRAME_MAX - PIECE_HEADER)

/* In a longer queue a message simply goes last, so a stalled peer costs no quadratic work. */
#define SEARCH_MAX 256

struct queued {
	TAILQ_ENTRY(queued) link;
	uint64_t round, last_round; /* of its next frame, and of its last */
	struct buf packed;
	size_t sent;
	const char *id;
	char run[];
};

static bool in_pieces(const struct queued *message)
{
	return message->packed.len > FRAME_MAX;
}

static void discard(struct mux *mux, struct queued *message)
{
	TAILQ_REMOVE(&mux->queue, message, link);
	mux->backlog -= message->packed.capacity;
	buf_free(&message->packed);
	free(message);
}

void mux_init(struct mux *mux)
{
	*mux = (struct mux){ 0 };
	TAILQ_INIT(&mux->queue);
}

void mux_deinit(struct mux *mux)
{
	for (struct queued *message = TAILQ_FIRST(&mux->queue), *next; message; message = next) {
		next = TAILQ_NEXT(message, link);
		discard(mux, message);
	}
	buf_free(&mux->pieces);
}

static bool must_follow(const struct queued *later, const struct queued *earlier)
{
	if (in_pieces(later) && in_pieces(earlier))
		return true;
	return streq(later->run, earlier->run) &&
	       (!*later->id || !*earlier->id || streq(later->id, earlier->id));
}

static uint64_t first_free_round(const struct mux *mux, const struct queued *message)
{
	uint64_t round = mux->round + 1;
	const struct queued *earlier;
	size_t searched = 0;

	TAILQ_FOREACH_REVERSE(earlier, &mux->queue, queued_list, link) {
		if (++searched > SEARCH_MAX)
			return mux->last_round + 1;
		if (!must_follow(message, earlier))
			continue;
		round = MAX(round, earlier->last_round + 1);
		/* One that binds as widely has itself been placed behind all the rest. */
		if (!in_pieces(message) && streq(earlier->id, message->id) && earlier->round > 0)
			break;
	}
	return round;
}

static void insert_by_round(struct mux *mux, struct queued *message)
{
	struct queued *earlier;

	TAILQ_FOREACH_REVERSE(earlier, &mux->queue, queued_list, link) {
		if (earlier->round <= message->round) {
			TAILQ_INSERT_AFTER(&mux->queue, earlier, message, link);
			return;
		}
	}
	TAILQ_INSERT_HEAD(&mux->queue, message, link);
}

int mux_queue(struct mux *mux, enum message_type type, const char *run, const char *id,
	      json_t *body, struct error *err)
{
	autojson json_t *value = message_encode(type, run, id, body);
	autobuf struct buf packed = { 0 };

	if (pack_value(value, &packed, err) < 0)
		return fail_while(err, -E2BIG, "cannot send a \"%s\" message", message_name(type));

	struct queued *message = xcalloc(1, sizeof *message + strlen(run) + strlen(id) + 2);
	char *id_copy = stpcpy(message->run, run) + 1;
	message->id = memcpy(id_copy, id, strlen(id) + 1);
	message->packed = steal_as(packed, (struct buf){ 0 });
	mux->backlog += message->packed.capacity;
	if (type == MSG_CREDIT) {
		TAILQ_INSERT_HEAD(&mux->queue, message, link);
		return 0;
	}
	message->round = first_free_round(mux, message);
	message->last_round =
		message->round + (in_pieces(message) ? message->packed.len / PIECE_MAX : 0);
	mux->last_round = MAX(mux->last_round, message->last_round);
	insert_by_round(mux, message);
	return 0;
}

bool mux_next_frame(struct mux *mux, struct buf *frame)
{
	struct queued *message = TAILQ_FIRST(&mux->queue);

	if (!message)
		return false;
	mux->round = MAX(mux->round, message->round);
	buf_truncate(frame, 0);
	if (!in_pieces(message)) {
		buf_add(frame, message->packed.data, message->packed.len);
		discard(mux, message);
		return true;
	}

	size_t len = MIN(message->packed.len - message->sent, PIECE_MAX);
	buf_add(frame, (uint8_t[]){ PIECE_MARKER, (uint8_t)(len >> 8), (uint8_t)len },
		PIECE_HEADER);
	buf_add(frame, message->packed.data + message->sent, len);
	message->sent += len;
	if (len < PIECE_MAX) {
		discard(mux, message);
	} else {
		TAILQ_REMOVE(&mux->queue, message, link);
		message->round++;
		insert_by_round(mux, message);
	}
	return true;
}

int mux_receive(struct mux *mux, const struct buf *frame, json_t **value, struct error *err)
{
	const uint8_t *bytes = (const uint8_t *)frame->data;

	*value = NULL;
	if (frame->len < PIECE_HEADER || bytes[0] != PIECE_MARKER)
		return unpack_value(bytes, frame->len, value, err);

	size_t len = frame->len - PIECE_HEADER;
	if (len != ((size_t)bytes[1] << 8 | bytes[2]))
		return fail(err, -EBADMSG, "a piece has the wrong length");
	if (mux->pieces.len + len > MESSAGE_MAX)
		return fail(err, -EMSGSIZE, "it is larger than %zu MiB", MESSAGE_MAX / MiB);
	buf_add(&mux->pieces, bytes + PIECE_HEADER, len);
	if (len == PIECE_MAX)
		return 0;

	int r = unpack_value(mux->pieces.data, mux->pieces.len, value, err);
	buf_free(&mux->pieces);
	return r;
}
