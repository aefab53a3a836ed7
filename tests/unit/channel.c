#include <endian.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/channel.h"
#include "proto/mux.h"
#include "proto/pack.h"
#include "tests/unit/seeded.h"

static void queue(struct mux *mux, enum message_type type, const char *run, const char *id,
		  size_t size)
{
	autofree char *text = xcalloc(1, size);
	struct error err;

	assert_int_equal(mux_queue(mux, type, run, id, map_of("text", val_bytes(text, size)), &err),
			 0);
}

/* Sends all that is queued, and spells what arrives as the first letters of type, run and id. */
static void assert_arrival(struct mux *sender, const char *expected)
{
	autobuf struct buf frame = { 0 }, order = { 0 };
	struct mux receiver;
	struct error err;

	mux_init(&receiver);
	while (mux_next_frame(sender, &frame)) {
		autojson json_t *value = NULL;

		assert_true(frame.len <= FRAME_MAX);
		assert_int_equal(mux_receive(&receiver, &frame, &value, &err), 0);
		for (size_t i = 0; value && i < 3; i++)
			buf_printf(&order, "%.1s", json_string_value(json_array_get(value, i)));
		buf_puts(&order, value ? " " : "");
	}
	assert_string_equal(buf_str(&order), expected);
	assert_int_equal(sender->backlog, 0);
	mux_deinit(&receiver);
	mux_deinit(sender);
}

static void effects_take_turns_behind_credit(void **state)
{
	struct mux mux;

	mux_init(&mux);
	for (int i = 0; i < 3; i++)
		queue(&mux, MSG_OUTPUT, "A", "1", 10);
	queue(&mux, MSG_RESULT, "A", "1", 0);
	queue(&mux, MSG_OUTPUT, "A", "2", 10);
	queue(&mux, MSG_CREDIT, "A", "3", 0);
	assert_arrival(&mux, "cA3 oA1 oA2 oA1 oA1 rA1 ");
}

static void a_message_about_a_run_keeps_its_place(void **state)
{
	struct mux mux;

	mux_init(&mux);
	queue(&mux, MSG_OUTPUT, "A", "1", 10);
	queue(&mux, MSG_OUTPUT, "A", "1", 10);
	queue(&mux, MSG_ENDED, "A", "", 0);
	queue(&mux, MSG_OUTPUT, "A", "2", 10);
	queue(&mux, MSG_OUTPUT, "B", "1", 10);
	assert_arrival(&mux, "oA1 oB1 oA1 eA oA2 ");
}

static void large_messages_let_small_ones_pass(void **state)
{
	struct mux mux;

	mux_init(&mux);
	queue(&mux, MSG_REQUEST, "A", "1", MiB);
	queue(&mux, MSG_CANCEL, "A", "1", 0);
	queue(&mux, MSG_REQUEST, "B", "1", 100 * KiB);
	queue(&mux, MSG_OUTPUT, "A", "2", 10);
	assert_arrival(&mux, "oA2 rA1 cA1 rB1 ");
}

static void every_size_near_a_border_arrives(void **state)
{
	for (size_t size = FRAME_MAX - 40; size < 2 * FRAME_MAX;
	     size += size == FRAME_MAX ? FRAME_MAX - 50 : 1) {
		struct mux mux;

		mux_init(&mux);
		queue(&mux, MSG_REQUEST, "A", "1", size);
		assert_arrival(&mux, "rA1 ");
	}
}

static void values_survive_packing(void **state)
{
	autojson json_t *value = json("{'a':[1,-2,1.5,null,true,'x\\u0000y'],'b':{}}"),
			*back = NULL;
	autobuf struct buf packed = { 0 };
	struct error err;

	map_put(value, "\xff", val_str("\xfe"));
	assert_int_equal(pack_value(value, &packed, &err), 0);
	assert_int_equal(unpack_value(packed.data, packed.len, &back, &err), 0);
	assert_true(json_equal(value, back));
	for (size_t len = 0; len < packed.len; len++)
		assert_true(unpack_value(packed.data, len, &(json_t *){ NULL }, &err) < 0);
}

static void ambiguous_msgpack_is_refused(void **state)
{
	static const struct {
		const char *bytes;
		size_t len;
	} bad[] = {
		{ "\x82\xa1x\x01\xa1x\x02", 7 }, /* a key twice */
		{ "\x81\xa2x\0\x01", 5 },        /* a NUL in a key */
		{ "\x81\x01\x01", 3 },           /* a key that is no string */
		{ "\x01\x01", 2 },               /* more after the value */
		{ "\xd4\x01\x01", 3 },           /* an extension */
		{ "\xcf\xff\xff\xff\xff\xff\xff\xff\xff", 9 },
	};
	struct error err;

	FOR_EACH(input, bad)
		assert_true(unpack_value(input->bytes, input->len, &(json_t *){ NULL }, &err) < 0);
}

static void both_sides_agree_on_nesting(void **state)
{
	autojson json_t *value = val_int(1);
	struct error err;

	for (size_t depth = 1; depth <= NESTING_MAX + 1; depth++) {
		autobuf struct buf packed = { 0 };
		autojson json_t *back = NULL;

		value = map_of("x", value);
		assert_int_equal(pack_value(value, &packed, &err) == 0, depth <= NESTING_MAX);
		assert_int_equal(unpack_value(buf_str(&packed), packed.len, &back, &err) == 0,
				 depth <= NESTING_MAX);
	}
}

static void credit_bounds_what_is_under_way(void **state)
{
	struct flow producer = { 0 }, consumer = { 0 };
	struct error err;
	size_t sent = 0;

	while (flow_room(&producer) > 0) {
		assert_int_equal(flow_spend(&producer, 1, &err), 0);
		sent++;
	}
	assert_true(flow_spend(&producer, 1, &err) < 0);
	assert_int_equal(sent, FLOW_WINDOW / (FLOW_MESSAGE_COST + 1));
	while (sent-- > 0)
		flow_credit(&producer, flow_consume(&consumer, 1));
	assert_int_equal(flow_room(&producer), CHUNK_MAX);
	flow_credit(&producer, 10 * FLOW_WINDOW);
	assert_true(flow_spend(&producer, FLOW_WINDOW, &err) < 0);
}

/* The library would make room for what is announced, and for each value before it is counted. */
static void what_is_announced_is_counted_first(void **state)
{
	autofree char *nils = memset(xmalloc(MESSAGE_MAX), 0xc0, MESSAGE_MAX);
	const size_t counts[] = { VALUES_MAX - 1, VALUES_MAX, MESSAGE_MAX - 5 };
	struct rusage before, after;
	struct error err;

	getrusage(RUSAGE_SELF, &before);
	FOR_EACH(count, counts) {
		autojson json_t *value = NULL;

		nils[0] = (char)0xdd;
		memcpy(nils + 1, &(uint32_t){ htobe32((uint32_t)*count) }, 4);
		assert_int_equal(unpack_value(nils, 5 + *count, &value, &err) == 0,
				 *count < VALUES_MAX);
	}
	getrusage(RUSAGE_SELF, &after);
	assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 200 * KiB);
}

/* By effect, the texts of its messages in order. */
static int note(void *texts, const struct message *message, struct error *err)
{
	list_add(map_member(texts, message->id, json_array), get_ref(message->body, "reason"));
	return 0;
}

static void never_closed(void *context, const char *reason)
{
	assert_string_equal(reason ?: "it went away", "");
}

static void send_random(struct channel *channel, json_t *sent)
{
	static const char *const ids[] = { "1", "2", "3" };

	for (size_t count = 1 + below(8); count > 0; count--) {
		const char *id = ids[below(ARRAY_SIZE(ids))];
		autobuf struct buf text = { 0 };

		add_random(&text, "ab\xff", below(8) ? below(300) : below(3 * FRAME_MAX));
		list_add(map_member(sent, id, json_array), val_buf(&text));
		channel_send(channel, MSG_RESULT, "run", id,
			     map_of("status", val_str("error"), "reason", val_buf(&text)));
	}
}

static bool relay_piece(int from, int to)
{
	static char piece[FRAME_MAX];
	ssize_t len = recv(from, piece, piece_of(sizeof piece), MSG_DONTWAIT);

	if (len > 0)
		assert_int_equal(send(to, piece, (size_t)len, 0), len);
	return len > 0;
}

static void any_chunking_delivers_the_same_messages(void)
{
	static const struct channel_ops ops = { note, never_closed };
	struct event_base *base = loop_new(false);
	struct end {
		struct identity identity;
		struct channel *channel;
		json_t *sent, *received;
		int fds[2];
	} ends[2];

	FOR_EACH(end, ends) {
		*end = (struct end){ .sent = json_object(), .received = json_object() };
		identity_generate(&end->identity);
		assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, end->fds), 0);
		end->channel = channel_new(base, end->fds[0], end == ends ? LINK_DIAL : LINK_ANSWER,
					   &end->identity, &ops, end->received);
		send_random(end->channel, end->sent);
	}
	for (bool moved = true; moved;) {
		event_base_loop(base, EVLOOP_NONBLOCK);
		moved = relay_piece(ends[0].fds[1], ends[1].fds[1]);
		moved |= relay_piece(ends[1].fds[1], ends[0].fds[1]);
	}
	assert_true(json_equal(ends[0].sent, ends[1].received));
	assert_true(json_equal(ends[1].sent, ends[0].received));
	FOR_EACH(end, ends) {
		channel_free(end->channel);
		close(end->fds[1]);
		json_decref(end->sent);
		json_decref(end->received);
	}
	event_base_free(base);
}

UNIT_TESTS(TEST(effects_take_turns_behind_credit), TEST(a_message_about_a_run_keeps_its_place),
	   TEST(large_messages_let_small_ones_pass), TEST(every_size_near_a_border_arrives),
	   TEST(values_survive_packing), TEST(ambiguous_msgpack_is_refused),
	   TEST(both_sides_agree_on_nesting), TEST(credit_bounds_what_is_under_way),
	   TEST(what_is_announced_is_counted_first),
	   PROPERTY(any_chunking_delivers_the_same_messages))
