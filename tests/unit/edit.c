#include "tool-runner/init/edit.h"
#include "tests/unit/unit.h"

static void changes_only_what_is_asked(void **state)
{
	static const struct {
		const char *before, *args, *after;
		int result;
	} cases[] = {
		{ "a\nb", "{'old':'b','new':'c'}", "a\nc", 1 },
		{ "a\r\nb\r\nc", "{'old':'a\\nb','new':'x\\ny'}", "x\r\ny\r\nc", 1 },
		{ "a\r\nb\r\n", "{'old':'\\nb','new':''}", "a\r\n", 1 },
		{ "a\r\nb\r\n", "{'old':'a\\r\\nb','new':'c'}", "c\r\n", 1 },
		{ "a\r\nb\nc\n", "{'old':'b\\nc','new':'d\\ne'}", "a\r\nd\ne\n", 1 },
		{ "\xef\xbb\xbf\xe9 x", "{'old':'x','new':'y'}", "\xef\xbb\xbf\xe9 y", 1 },
		{ "x x", "{'old':'x','new':'xx','all':true}", "xx xx", 2 },
		{ "a\r\nb\nc\n", "{'old':'b','new':'x\\ny'}", "a\r\nx\ny\nc\n", 1 },
		{ "a\nb\r\nc", "{'old':'c','new':'x\\ny'}", "a\nb\r\nx\r\ny", 1 },
		{ "a\rb\r", "{'old':'b','new':'x\\ny'}", "a\rx\ry\r", 1 },
		{ "a\r\nb\r\n", "{'old':'a\\r\\n','new':'x\\ny\\n'}", "x\r\ny\r\nb\r\n", 1 },
		{ "a\r\nb\r\n", "{'old':'\\r\\n','new':'\\n','all':true}", "a\nb\n", 2 },
		{ "a\nb\r\n", "{'old':'\\n','new':'\\r\\n','all':true}", "a\r\nb\r\n", 1 },
		{ "a\r\n", "{'old':'\\n','new':'\\r\\n'}", NULL, -EINVAL },
		{ "a\r\na\n", "{'old':'a\\n','new':'b\\n','all':true}", "b\r\nb\n", 2 },
		{ "a\r\na\n", "{'old':'a\\n','new':'b\\n'}", NULL, -ENOTUNIQ },
		{ "aaa", "{'old':'aa','new':'b'}", NULL, -ENOTUNIQ },
		{ "aaa", "{'old':'aa','new':'b','all':true}", "ba", 1 },
		{ "a", "{'old':'a','new':'a'}", NULL, -EINVAL },
		{ "\xe9 x", "{'old':'x','new':'y'}", "\xe9 y", 1 },
		{ "\xe9 x", "{'old':'x','new':'\\u00e9'}", NULL, -EILSEQ },
		{ "x x", "{'old':'x','new':'y'}", NULL, -ENOTUNIQ },
		{ "", "{'old':'x','new':'y'}", NULL, -ESRCH },
		{ "x", "{'old':'','new':'y'}", NULL, -EINVAL },
	};
	struct error err;

	FOR_EACH(c, cases) {
		autobuf struct buf before = { 0 }, after = { 0 };
		autojson json_t *given = json(c->args);
		struct edit_args args = edit_args_read(given);

		buf_puts(&before, c->before);
		assert_int_equal(edit_apply(&before, &args, &after, &err), c->result);
		if (c->after)
			assert_string_equal(after.data, c->after);
	}
}

UNIT_TESTS(TEST(changes_only_what_is_asked))
