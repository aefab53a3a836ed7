#include "proto/redactor.h"
#include "tests/unit/seeded.h"

#define SECRET "made/up+secret=0123"

static void note(void *hits, const char *label, const char *encoding)
{
	buf_printf(hits, "%s:%s ", label, encoding);
}

static void assert_redacted(const char *text, const char *expected, const char *expected_hits)
{
	autojson json_t *fingerprint = fingerprint_new("s", SECRET, strlen(SECRET));
	__attribute__((cleanup(redactor_deinit))) struct redactor redactor = { 0 };
	size_t len = strlen(text);
	struct error err;

	assert_int_equal(redactor_add(&redactor, fingerprint, &err), 0);
	for (size_t cut = 0; cut <= len; cut++) {
		autobuf struct buf out = { 0 }, hits = { 0 };
		size_t taken = redactor_scrub(&redactor, text, cut, false, &out, note, &hits);

		redactor_scrub(&redactor, text + taken, len - taken, true, &out, note, &hits);
		assert_string_equal(buf_str(&out), expected);
		assert_string_equal(buf_str(&hits), expected_hits);
	}
}

static void finds_each_form_at_any_cut(void **state)
{
	assert_redacted("a made" SECRET SECRET "!", "a made" REDACTED REDACTED "!",
			"s:plain s:plain ");
	assert_redacted("6d6164652f75702b7365637265743d30313233", REDACTED, "s:hex ");
	assert_redacted("?q=made%2Fup%2Bsecret%3D0123&", "?q=" REDACTED "&", "s:url ");
	assert_redacted("bWFkZS91cCtzZWNyZXQ9MDEyMw==", REDACTED "w==", "s:base64 ");
	assert_redacted("eG1hZGUvdXArc2\r\nVjcmV0PTAxMjM=", "eG" REDACTED "M=", "s:base64 ");
	assert_redacted("eHhtYWRlL3VwK3NlY3JldD0wMTIz", "eHh" REDACTED, "s:base64 ");
}

/* Of few letters, so that a secret overlaps itself and its near misses. */
static void any_secret_is_found_at_any_split(void)
{
	autobuf struct buf secret = { 0 }, text = { 0 }, expected = { 0 }, held = { 0 };
	autobuf struct buf out = { 0 }, hits = { 0 };
	__attribute__((cleanup(redactor_deinit))) struct redactor redactor = { 0 };
	struct error err;

	add_random(&secret, "ab\xff", SECRET_MIN + below(40));
	for (int part = 0; part < 40; part++)
		buf_add(&text, secret.data, below(4) ? below(secret.len) : secret.len);
	buf_puts(&text, secret.data);
	for (const char *at = text.data; *at; at += after_prefix(at, secret.data) ? secret.len : 1)
		buf_printf(&expected, "%s",
			   after_prefix(at, secret.data) ? REDACTED : (char[]){ *at, 0 });

	autojson json_t *fingerprint = fingerprint_new("s", secret.data, secret.len);
	assert_int_equal(redactor_add(&redactor, fingerprint, &err), 0);
	for (size_t at = 0, len; at < text.len; at += len) {
		buf_add(&held, text.data + at, len = piece_of(MIN(text.len - at, 60)));
		buf_drop_front(&held, redactor_scrub(&redactor, held.data, held.len,
						     at + len == text.len, &out, note, &hits));
	}
	assert_string_equal(buf_str(&out), expected.data);
}

static void leaves_a_near_miss_alone(void **state)
{
	assert_redacted("made/up+secret=0124 made/up", "made/up+secret=0124 made/up", "");
}

static void a_fingerprint_holds_only_the_start(void **state)
{
	autojson json_t *fingerprint = fingerprint_new("s", SECRET, strlen(SECRET));

	assert_true(json_array_size(json_object_get(fingerprint, "forms")) >= 6);
	FOR_ITEMS(form, json_object_get(fingerprint, "forms")) {
		assert_int_equal(json_object_size(form), 4);
		assert_int_equal(json_string_length(json_object_get(form, "prefix")), 4);
	}
}

UNIT_TESTS(TEST(finds_each_form_at_any_cut), PROPERTY(any_secret_is_found_at_any_split),
	   TEST(leaves_a_near_miss_alone), TEST(a_fingerprint_holds_only_the_start))
