#include "common/text.h"
#include "common/config.h"
#include "common/flags.h"
#include "tests/unit/unit.h"

static void refuses_what_is_not_utf8(void **state)
{
	static const char *const bad[] = { "\xc0\xaf",         "\xe0\x80\xaf", "\xed\xa0\x80",
					   "\xf4\x90\x80\x80", "\x80",         "12345678\xff",
					   "\xe2\x82" };

	FOR_EACH(text, bad)
		assert_false(utf8_valid(*text, strlen(*text)));
	assert_true(utf8_valid("caf\xc3\xa9 \xf0\x9f\x99\x82 and more", 19));
}

static void finds_a_character_cut_short(void **state)
{
	assert_int_equal(utf8_whole("a\xf0\x9f\x99", 4), 1);
	assert_int_equal(utf8_whole("a\xf0\x9f\x99\x82", 5), 5);
	assert_int_equal(utf8_whole("a\xff", 2), 2);
}

static void escapes_what_a_terminal_obeys(void **state)
{
	static const char text[] = "\033[2J\a\r\xc2\x9b\xe2\x80\xae\xff\xc3\xa9\t\n"; /* NOLINT */
	autobuf struct buf safe = { 0 };

	text_escape(&safe, text, sizeof text - 1);
	assert_string_equal(safe.data,
			    "\\x1b[2J\\x07\\x0d\\xc2\\x9b\\xe2\\x80\\xae\\xff\xc3\xa9\t\n");
}

static void decodes_as_editors_save(void **state)
{
	static const struct {
		const char *bytes;
		size_t len;
	} saved[] = {
		{ "\xef\xbb\xbfx\r\n\xf0\x9f\x99\x82", 10 },
		{ "x\r\xf0\x9f\x99\x82", 6 },
		{ "\xff\xfex\0\r\0\n\0\x3d\xd8\x42\xde", 12 },
		{ "\xfe\xff\0x\0\n\xd8\x3d\xde\x42", 10 },
	};

	FOR_EACH(file, saved) {
		autobuf struct buf text = { 0 };

		buf_add(&text, file->bytes, file->len);
		text_decode(&text);
		assert_string_equal(text.data, "x\n\xf0\x9f\x99\x82");
	}
}

static void half_a_pair_is_no_text(void **state)
{
	autobuf struct buf text = { 0 };

	buf_add(&text, "\xff\xfe\x3d\xd8x\0", 6);
	text_decode(&text);
	assert_false(utf8_valid(text.data, text.len));
	assert_int_equal(text.data[text.len - 1], 'x');
}

static void reads_yaml_as_editors_save(void **state)
{
#define SAVED(bytes) \
	{ \
		bytes, sizeof(bytes) - 1 \
	}
	static const struct {
		const char *bytes;
		size_t len;
	} saved[] = {
		SAVED("\xef\xbb\xbfx:\r\ny: |\r\n \xc3\xa9\r\n"),
		SAVED("x:\ry: |\r \xc3\xa9\r"),
		SAVED("\xff\xfex\0:\0\r\0\n\0y\0:\0 \0|\0\r\0\n\0 \0\xe9\0\r\0\n\0"),
		SAVED("\xfe\xff\0x\0:\0\n\0y\0:\0 \0|\0\n\0 \0\xe9\0\n"),
	};
	struct error err;

	FOR_EACH(file, saved) {
		autoconfig struct config config = { 0 };
		autobuf struct buf text = { 0 };

		buf_add(&text, file->bytes, file->len);
		assert_int_equal(config_parse(&config, "f", &text, &err), 0);
		assert_string_equal(get_str(config.root, "y"), "\xc3\xa9\n");
		assert_int_equal(config_line(&config, config.root, "y"), 2);
	}
}

static void says_how_to_save_other_yaml(void **state)
{
	autoconfig struct config config = { 0 };
	autobuf struct buf latin1 = { 0 };
	struct error err;

	buf_puts(&latin1, "x: caf\xe9 noir\n");
	assert_int_equal(config_parse(&config, "f", &latin1, &err), -EINVAL);
	assert_non_null(strstr(err.text, "f is not UTF-8 or UTF-16"));
	assert_non_null(strstr(err.text, "save it as UTF-8"));
}

static void reads_sizes_and_times(void **state)
{
	static const struct {
		enum flag_kind kind;
		const char *text;
		int64_t value;
	} cases[] = {
		{ FLAG_SIZE, "512M", 512 << 20 },
		{ FLAG_SIZE, "1.5 GiB", 3 << 29 },
		{ FLAG_SIZE, "4096", 4096 },
		{ FLAG_SIZE, "1,5G", -1 },
		{ FLAG_SIZE, "-1", -1 },
		{ FLAG_SIZE, "0", -1 },
		{ FLAG_SIZE, "99999999T", -1 },
		{ FLAG_SECONDS, "0.25", 250 },
		{ FLAG_SECONDS, "10m", 600000 },
		{ FLAG_SECONDS, "1e3", -1 },
		{ FLAG_SIZE, "8gb", 8LL << 30 },
		{ FLAG_SIZE, "8 GIB", 8LL << 30 },
		{ FLAG_SIZE, "8gbit", -1 },
		{ FLAG_SECONDS, "1h30m", 5400000 },
		{ FLAG_SECONDS, "1 Hour 30 min", 5400000 },
		{ FLAG_SECONDS, "1s5ms", 1005 },
		{ FLAG_SECONDS, "2w", 1209600000 },
		{ FLAG_SECONDS, "1h30", -1 },
		{ FLAG_SECONDS, "30m1h", -1 },
		{ FLAG_SECONDS, "1M", -1 },
		{ FLAG_SECONDS, "", -1 },
		{ FLAG_SECONDS, "0h0m", -1 },
		{ FLAG_COUNT, "12x", -1 },
	};
	struct error err;

	FOR_EACH(c, cases) {
		autojson json_t *given = json_object();

		flag_set(&(struct flag){ "x", c->kind }, c->text, given, &err);
		assert_int_equal(get_int(given, "x", -1), c->value);
	}
}

UNIT_TESTS(TEST(refuses_what_is_not_utf8), TEST(finds_a_character_cut_short),
	   TEST(escapes_what_a_terminal_obeys), TEST(decodes_as_editors_save),
	   TEST(half_a_pair_is_no_text), TEST(reads_yaml_as_editors_save),
	   TEST(says_how_to_save_other_yaml), TEST(reads_sizes_and_times))
