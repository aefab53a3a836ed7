#include "proto/vendors/sse.h"
#include "tests/unit/unit.h"

static int collect(void *events, const char *data, size_t len, struct error *err)
{
	buf_printf(events, "<%s>", data);
	return 0;
}

static void assert_events(const char *stream, const char *expected, const char *stray)
{
	for (size_t cut = 0; cut <= strlen(stream); cut++) {
		__attribute__((cleanup(sse_deinit))) struct sse sse = { 0 };
		autobuf struct buf events = { 0 };
		struct error err;

		assert_int_equal(sse_feed(&sse, stream, cut, collect, &events, &err), 0);
		assert_int_equal(
			sse_feed(&sse, stream + cut, strlen(stream) - cut, collect, &events, &err),
			0);
		sse_end(&sse);
		assert_string_equal(buf_str(&events), expected);
		assert_string_equal(buf_str(&sse.stray), stray);
	}
}

static void follows_the_specification(void **state)
{
	assert_events("\xef\xbb\xbf"
		      "data: a\r\ndata:  b\r\n\r\ndata:c\r\rdata\n\n",
		      "<a\n b><c><>", "");
	assert_events(": comment\nevent: x\nid: 1\nretry: 5\n\n", "", "");
	assert_events("data: \xc3\xa9\xff\n\n", "<\xc3\xa9\xef\xbf\xbd>", "");
	assert_events("data: whole\n\ndata: unfinished\n", "<whole>", "");
	assert_events("Data: x\n\n{\"error\": 1}", "", "Data: x\n{\"error\": 1}\n");
}

static void refuses_an_endless_line(void **state)
{
	__attribute__((cleanup(sse_deinit))) struct sse sse = { 0 };
	autofree char *chunk = memset(xmalloc(MiB), 'x', MiB);
	struct error err;
	size_t fed = 0;

	while (sse_feed(&sse, chunk, MiB, collect, NULL, &err) == 0)
		assert_true((fed += MiB) <= SSE_EVENT_MAX);
}

UNIT_TESTS(TEST(follows_the_specification), TEST(refuses_an_endless_line))
