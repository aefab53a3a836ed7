/*
 * What a peer can send once it is let in. The input is taken as the bytes of a link, and its lines
 * of JSON as messages, which go through the encryption.
 */
#include "proto/effect.h"
#include "proto/link.h"
#include "proto/mux.h"
#include "proto/pack.h"
#include "proto/policy.h"
#include "proto/redactor.h"
#include "tests/fuzz/fuzz.h"

static void check_request(json_t *body)
{
	const struct request request = { get_str(body, "effect"), json_object_get(body, "args"),
					 "/work", "vendor/model" };
	const struct effect_type *type;
	struct error err = { "" };

	if (!refused(effect_check(request.effect, request.args, &type, &err), &err))
		json_decref(request_facets(&request));
}

static void check_secrets(json_t *body)
{
	__attribute__((cleanup(redactor_deinit))) struct redactor redactor = { 0 };
	struct error err = { "" };

	FOR_ITEMS(fingerprint, json_object_get(body, "secrets"))
		refused(redactor_add(&redactor, fingerprint, &err), &err);
	/* The input cannot know a hash. */
	check(!redactor_find(&redactor, body));
}

static void check_message(json_t *value)
{
	struct message strict, lenient;
	struct error err = { "" };
	bool known = !refused(message_decode(value, true, &strict, &err), &err);

	check(!refused(message_decode(value, false, &lenient, &err), &err) || !known);
	if (!known)
		return;

	autojson json_t *again =
		message_encode(strict.type, strict.run, strict.id, json_incref(strict.body));
	check(json_equal(again, value) && json_is_object(strict.body));
	check(strlen(strict.run) <= RUN_ID_MAX && strlen(strict.id) <= EFFECT_ID_MAX);
	if (strict.type == MSG_REQUEST)
		check_request(strict.body);
	if (json_object_get(strict.body, "policy"))
		refused(policy_check(json_object_get(strict.body, "policy"), &err), &err);
	check_secrets(strict.body);
}

/* The values that arrive, and false if the link then fails. */
static json_t *receive(struct link link, const char *data, size_t len, bool whole)
{
	autopieces struct pieces pieces = { data, len, whole };
	__attribute__((cleanup(mux_deinit))) struct mux mux;
	autobuf struct buf held = { 0 };
	json_t *values = json_array();
	struct error err = { "" };

	mux_init(&mux);
	while (pieces_next(&pieces)) {
		buf_add(&held, pieces.data, pieces.len);
		for (ssize_t used = 1; used > 0; buf_drop_front(&held, (size_t)used)) {
			autobuf struct buf frame = { 0 };
			json_t *value = NULL;

			used = link_receive(&link, held.data, held.len, &frame, &err);
			if (refused(used, &err) ||
			    (used > 0 && refused(mux_receive(&mux, &frame, &value, &err), &err))) {
				list_add(values, json_false());
				return values;
			}
			list_add(values, value);
		}
	}
	return values;
}

/* Whatever arrives can be passed on: the router does that, and so does the ledger. */
static void pass_on(json_t *values)
{
	static const uint8_t key[crypto_secretstream_xchacha20poly1305_KEYBYTES];
	__attribute__((cleanup(link_deinit))) struct link link = { LINK_DIAL, LINK_OPEN };
	uint8_t header[crypto_secretstream_xchacha20poly1305_HEADERBYTES];
	autojson json_t *sent = json_array();
	struct error err = { "" };

	crypto_secretstream_xchacha20poly1305_init_push(&link.sending, header, key);
	crypto_secretstream_xchacha20poly1305_init_pull(&link.receiving, header, key);
	FOR_ITEMS(value, values) {
		autobuf struct buf packed = { 0 };

		if (refused(pack_value(value, &packed, &err), &err))
			continue;
		link_send(&link, packed.data, packed.len);
		list_add(sent, json_incref(value));
		check_message(value);
	}

	autojson json_t *arrived = receive(link, link.wire.data, link.wire.len, false);
	check(json_equal(arrived, sent));
}

void fuzz(const char *data, size_t len)
{
	const struct link plain = { LINK_PLAIN, LINK_OPEN };
	autojson json_t *values = receive(plain, data, len, true);
	autojson json_t *cut = receive(plain, data, len, false), *bare = NULL;
	struct error err = { "" };

	check(json_equal(values, cut));
	if (!refused(unpack_value(data, len, &bare, &err), &err))
		list_add(values, json_incref(bare));
	FOR_ITEMS(value, values)
		check(val_depth(value) <= NESTING_MAX);

	autojson json_t *written = values_of(data, len);
	json_array_extend(values, written);
	pass_on(values);
}
