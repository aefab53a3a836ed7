#include "cli/confined/wrap/observe.h"

#include <fnmatch.h>

#include "cli/config/profile.h"
#include "cli/confined/protocols.h"
#include "cli/confined/wrap/use.h"

static bool in_mode(const struct protocol_server *protocol_server, const char *mode)
{
	return streq(get_str(protocol_server->settings, "mode"), mode);
}

static bool has_tool_side(struct protocol_server *protocol_server)
{
	struct connection *connection;

	LIST_FOREACH(connection, &protocol_server->connections, link)
		if (connection->protocol != &vendor_protocol &&
		    connection->protocol != &hook_protocol && !connection->heard_end)
			return true;
	return false;
}

/* A request with no tools at all may be for a title or a summary. */
static int check_split(struct protocol_server *protocol_server, json_t *tools, struct error *err)
{
	json_t *profile = json_object_get(protocol_server->settings, "profile");
	json_t *split = json_object_get(profile, "split");
	bool lacking = json_array_size(tools) > 0;

	FOR_ITEMS(tool, tools)
		lacking &= fnmatch(get_str(split, "needs") ?: "*", json_string_value(tool) ?: "",
				   0) != 0;
	FOR_ITEMS(tool, tools)
		if (!profile_lists(split, "may_offer", json_string_value(tool)) &&
		    !profile_lists(profile, "inert", json_string_value(tool)))
			return fail(
				err, -EPERM,
				"%s offered the model its own tool \"%.64s\", which would run "
				"outside the tool jail. Leave out what turns it on, or use --mode "
				"observe",
				get_str(profile, "title"), json_string_value(tool));
	if (lacking || !has_tool_side(protocol_server))
		return fail(err, -ENOTCONN,
			    "%s is without EZAF's tools: it has not connected to them, or has lost "
			    "them. Leave out any option that changes its tools or MCP servers",
			    get_str(profile, "title"));
	return 0;
}

int observe_tools(struct protocol_server *protocol_server, json_t *tools, struct error *err)
{
	int r = in_mode(protocol_server, "split") ? check_split(protocol_server, tools, err) : 0;

	if (r < 0)
		protocol_server_finish(protocol_server, err->text);
	return r;
}

void observe_answers(struct protocol_server *protocol_server, json_t *answers)
{
	FOR_ITEMS(answer, answers)
		use_answer(protocol_server, answer, BY_MODEL);
}

void observe_calls(struct protocol_server *protocol_server, json_t *calls)
{
	FOR_ITEMS(call, calls) {
		if (in_mode(protocol_server, "observe"))
			use_observe(use_note(protocol_server, call, BY_MODEL));
		else if (in_mode(protocol_server, "guard"))
			use_note(protocol_server, call, BY_MODEL);
	}
}
