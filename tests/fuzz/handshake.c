/*
 * The input is someone on the wire between two real ends. Each four bytes of it are an edit: its
 * kind and direction, an offset, and a value. It is also sent as it is, as a stranger would.
 */
#include "proto/link.h"
#include "tests/fuzz/fuzz.h"

#define WORDS "the same words, twice"
#define ROUNDS 6
#define EDITS_MAX 16
/* A little more than either end sends. */
#define OFFSET_MAX 288

enum {
	FLIP,
	DROP,
	INSERT,
	REFLECT, /* from here on, what the receiver itself has said */
	REPLAY,  /* or what it was sent in an earlier session */
	KINDS
};

struct end {
	struct link link;
	struct buf said, heard;
	size_t relayed, used;
	int frames;
	bool spoke, failed;
};

static struct identity identities[2];
static struct buf earlier[2];

static void end_deinit(struct end *end)
{
	link_deinit(&end->link);
	buf_free(&end->said);
	buf_free(&end->heard);
}

static void relay_byte(const struct end *from, struct end *to, const uint8_t *edits, size_t count)
{
	char byte = from->said.data[from->relayed];
	bool dropped = false;

	for (const uint8_t *edit = edits; edit < edits + 4 * count; edit += 4) {
		size_t at = from->relayed, offset = (size_t)(edit[1] << 8 | edit[2]) % OFFSET_MAX;
		int kind = edit[0] / 2 % KINDS;
		const struct buf *source = kind == REFLECT ? &to->said : &earlier[from->link.side];

		if (edit[0] % 2 != from->link.side)
			continue;
		if (kind >= REFLECT && at >= offset && at < source->len)
			byte = source->data[at];
		if (kind == FLIP && at == offset)
			byte = (char)(byte ^ edit[3]);
		buf_add(&to->heard, edit + 3, kind == INSERT && at == offset);
		dropped |= kind == DROP && at >= offset && at <= offset + edit[3];
	}
	buf_add(&to->heard, &byte, !dropped);
}

static void listen_to(struct end *end, const struct buf *said)
{
	struct error err = { "" };

	while (!end->failed) {
		autobuf struct buf frame = { 0 };
		ssize_t used = link_receive(&end->link, buf_str(&end->heard) + end->used,
					    end->heard.len - end->used, &frame, &err);

		end->failed = refused(used, &err);
		if (used <= 0)
			break;
		end->used += (size_t)used;
		if (frame.len == 0)
			continue;
		/* A frame arrives only if no byte before its end was touched. */
		check(end->used <= said->len &&
		      memcmp(end->heard.data, said->data, end->used) == 0);
		check(streq(frame.data, WORDS));
		end->frames++;
	}
	if (link_can_send(&end->link) && !steal_as(end->spoke, true)) {
		check(memcmp(end->link.pinned, identities[!end->link.side].public, NOISE_KEY) == 0);
		link_send(&end->link, WORDS, strlen(WORDS));
		link_send(&end->link, WORDS, strlen(WORDS));
	}
	buf_add(&end->said, end->link.wire.data, end->link.wire.len);
	buf_truncate(&end->link.wire, 0);
}

static bool is_untouched(const struct end *from, const struct end *to)
{
	return to->heard.len == from->said.len &&
	       memcmp(to->heard.data, from->said.data, from->said.len) == 0;
}

static void converse(const uint8_t *edits, size_t count)
{
	struct end ends[2] = { 0 };

	link_init(&ends[LINK_DIAL].link, LINK_DIAL, &identities[LINK_DIAL]);
	link_init(&ends[LINK_ANSWER].link, LINK_ANSWER, &identities[LINK_ANSWER]);
	for (int turn = 0; turn < 2 * ROUNDS; turn++) {
		struct end *from = &ends[turn % 2], *to = &ends[!(turn % 2)];

		for (; from->relayed < from->said.len; from->relayed++)
			relay_byte(from, to, edits, count);
		listen_to(to, &from->said);
	}
	if (is_untouched(&ends[0], &ends[1]) && is_untouched(&ends[1], &ends[0]))
		check(ends[0].frames == 2 && ends[1].frames == 2);
	FOR_EACH(end, ends) {
		if (!earlier[end->link.side].data)
			buf_add(&earlier[end->link.side], end->said.data, end->said.len);
		end_deinit(end);
	}
}

static void meet_stranger(enum link_side side, const char *data, size_t len)
{
	__attribute__((cleanup(end_deinit))) struct end end = { 0 };

	link_init(&end.link, side, &identities[side]);
	buf_add(&end.heard, data, len);
	listen_to(&end, &(struct buf){ 0 });
	check(!end.spoke && (end.failed || len - end.used < 512));
}

static void meet_first(void)
{
	identity_generate(&identities[LINK_DIAL]);
	identity_generate(&identities[LINK_ANSWER]);
	memcpy(identities[LINK_DIAL].router, identities[LINK_ANSWER].public, NOISE_KEY);
	converse((const uint8_t *)"", 0);
	random_restart();
}

void fuzz(const char *data, size_t len)
{
	if (!earlier[0].data)
		meet_first();
	/* The first two numbers made the identities, and the next ones the earlier session. */
	for (int skipped = 0; skipped < 8; skipped++)
		randombytes_random();
	converse((const uint8_t *)data, MIN(len / 4, EDITS_MAX));
	meet_stranger(LINK_DIAL, data, len);
	meet_stranger(LINK_ANSWER, data, len);
}
