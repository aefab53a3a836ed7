#include "proto/vendors/format.h"
#include "tests/unit/unit.h"

#define ANTHROPIC(block) "{'messages': [{'role': 'user', 'content': [" block "]}]}"
#define OPENAI(item) "{'input': [" item "]}"
#define CHAT ANTHROPIC
#define GEMINI(part) "{'contents': [{'parts': [" part "]}]}"
#define URL "'http://example.invalid/'"
#define URL_IMAGE "{'type': 'image', 'source': {'type': 'url', 'url': " URL "}}"

static int pass(const char *format, const char *text, json_t **passed, json_t *dropped,
		struct error *err)
{
	const struct allowed *allowed = format_find(format)->allowed;
	autojson json_t *body = json(text);

	return allowlist_pass(&(struct allowlist){ allowed->any_case, dropped }, allowed->body,
			      body, passed, err);
}

static void check_passes(const char *format, const char *text, const char *as, const char *places)
{
	autojson json_t *passed = NULL, *dropped = json_array();
	autojson json_t *body = json(as), *noted = json(places);
	struct error err;

	assert_int_equal(pass(format, text, &passed, dropped, &err), 0);
	assert_true(json_equal(passed, body));
	assert_true(json_equal(dropped, noted));
}

static void inline_content_and_schemas_pass_whole(void **state)
{
	/* clang-format off */
	static const char *const cases[][2] = {
		{ "anthropic", ANTHROPIC("{'type': 'tool_result', 'content': [{'type': 'image', "
					 "'source': {'type': 'base64', 'data': 'AA'}}]}") },
		{ "anthropic", ANTHROPIC("{'type': 'tool_use', 'input': " URL_IMAGE "}") },
		{ "anthropic", "{'system': 'a', 'tools': [{'name': 'a', 'input_schema': {'b': {}}}]}" },
		{ "openai", "{'input': 'hi', 'tool_choice': 'auto', 'reasoning': null}" },
		{ "openai", OPENAI("{'role': 'user', 'content': [{'type': 'input_image', "
				   "'image_url': 'data:,'}]}") },
		{ "openai-chat", CHAT("{'type': 'image_url', 'image_url': {'url': 'data:,'}}") },
		{ "gemini", GEMINI("{'functionCall': {'name': 'a', 'args': {'file_data': 1}}}") },
	};
	/* clang-format on */

	FOR_EACH(row, cases)
		check_passes((*row)[0], (*row)[1], (*row)[1], "[]");
}

static void what_the_vendor_would_fetch_or_recall_is_refused(void **state)
{
	/* clang-format off */
	static const char *const cases[][3] = {
		{ "anthropic", ANTHROPIC(URL_IMAGE), "source:url" },
		{ "anthropic", ANTHROPIC("{'type': 'image', 'source': {'type': 'base64', "
					 "'data': " URL "}}"), "source.data" },
		{ "openai-chat", CHAT("{'type': 'input_audio', 'input_audio': {'data': " URL "}}"),
		  "input_audio.data" },
		{ "gemini", GEMINI("{'inline_data': {'data': " URL "}}"), "inlineData.data" },
		{ "anthropic", ANTHROPIC("{'type': 'tool_result', 'content': [" URL_IMAGE "]}"), ":url" },
		{ "anthropic", ANTHROPIC("{'type': 'document', 'source': {'type': 'content', "
					 "'content': [" URL_IMAGE "]}}"), ":url" },
		{ "anthropic", ANTHROPIC("{'type': 'image', 'source': " URL "}"), "must be an object" },
		{ "anthropic", ANTHROPIC("{'type': 'image', 'source': {'type': 'file'}}"), ":file" },
		{ "anthropic", ANTHROPIC("{'type': ['text']}"), "content:?" },
		{ "anthropic", ANTHROPIC("{'type': 'server_tool_use'}"), "server_tool_use" },
		{ "anthropic", ANTHROPIC("{'type': 'tool_addition', 'tool': {'type': 'tool_definition', "
					 "'definition': {'type': 'web_fetch_20250910'}}}"), "definition" },
		{ "anthropic", "{'mcp_servers': [{'url': " URL "}]}", "mcp_servers" },
		{ "anthropic", "{'container': 'c'}", "container" },
		{ "anthropic", "{'tools': [{'type': 'web_search_20250305'}]}", "only tools" },
		{ "openai", "{'previous_response_id': 'r'}", "previous_response_id" },
		{ "openai", "{'prompt': {'id': 'p'}}", "prompt" },
		{ "openai", "{'background': true}", "background" },
		{ "openai", "{'tool_choice': {'type': 'web_search'}}", "web_search" },
		{ "openai", OPENAI("{'type': 'item_reference', 'id': 'i'}"), "item_reference" },
		{ "openai", OPENAI("{'type': 'function_call_output', 'output': [{'type': "
				   "'input_image', 'image_url': " URL "}]}"), "output.image_url" },
		{ "openai", OPENAI("{'content': [{'type': 'input_file', 'file_url': " URL "}]}"), "file_url" },
		{ "openai", OPENAI("{'type': 'additional_tools', 'tools': [{'type': 'mcp'}]}"), "only tools" },
		{ "openai-chat", "{'web_search_options': {}}", "web_search_options" },
		{ "openai-chat", "{'plugins': [{'id': 'web'}]}", "plugins" },
		{ "openai-chat", CHAT("{'type': 'image_url', 'image_url': {'url': " URL "}}"), ".url" },
		{ "openai-chat", CHAT("{'type': 'image_url', 'image_url': " URL "}"), "must be an object" },
		{ "openai-chat", CHAT("{'type': 'file', 'file': {'file_data': " URL "}}"), "file_data" },
		{ "openai-chat", CHAT("{'type': 'video_url'}"), "video_url" },
		{ "gemini", GEMINI("{'file_data': {'file_uri': " URL "}}"), "fileData" },
		{ "gemini", GEMINI("{'functionResponse': {'parts': [{'fileData': {}}]}}"), "fileData" },
		{ "gemini", "{'generate_content_request': {'cached_content': 'c'}}", "cachedContent" },
		{ "gemini", "{'tools': [{'url_context': {}}]}", "only tools" },
	};
	/* clang-format on */

	FOR_EACH(row, cases) {
		autojson json_t *passed = NULL, *dropped = json_array();
		struct error err;

		assert_int_equal(pass((*row)[0], (*row)[1], &passed, dropped, &err), -EPERM);
		assert_non_null(strstr(err.text, (*row)[2]));
	}
}

static void the_rest_is_dropped_and_noted(void **state)
{
	check_passes("anthropic",
		     "{'tools': [{'type': 'mcp_toolset'}, {'name': 'a'}], 'n\\r\\n': 1}",
		     "{'tools': [{'name': 'a'}]}",
		     "['tools:mcp_toolset', 'n?"
		     "?']");
	check_passes("anthropic", "{'tools': [{'type': 'custom\\u0000web'}], 'top_k': [{'a': 1}]}",
		     "{'tools': [{'type': 'custom'}]}", "['top_k']");
	check_passes("openai",
		     OPENAI("{'type': 'tool_search_output', 'tools': [{'type': 'namespace', "
			    "'tools': [{'type': 'web_search'}, {'type': 'custom'}]}]}"),
		     OPENAI("{'type': 'tool_search_output', 'tools': [{'type': 'namespace', "
			    "'tools': [{'type': 'custom'}]}]}"),
		     "['input.tools.tools:web_search']");
	check_passes("openai", OPENAI("{'id': 'msg_1'}"), OPENAI("{}"), "['input.id']");
	check_passes("openai-chat", "{'store': true, 'models': ['m:online'], 'Plugins': []}", "{}",
		     "['store', 'models', 'Plugins']");
	check_passes(
		"gemini",
		"{'tools': [{'google_search': {}, 'function_declarations': [{'name': 'a_b'}]}, "
		"{'googleSearch': {}}]}",
		"{'tools': [{'functionDeclarations': [{'name': 'a_b'}]}]}",
		"['tools.googleSearch']");
}

UNIT_TESTS(TEST(inline_content_and_schemas_pass_whole),
	   TEST(what_the_vendor_would_fetch_or_recall_is_refused),
	   TEST(the_rest_is_dropped_and_noted))
