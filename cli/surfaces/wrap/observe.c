#include "cli/surfaces/wrap/observe.h"

#include <fnmatch.h>

#include "cli/surfaces/protocols.h"
#include "cli/surfaces/wrap/profile.h"
#include "cli/surfaces/wrap/use.h"

static bool in_mode(const struct desk *desk, const char *mode)
{
	return streq(get_str(desk->settings, "mode"), mode);
}

static bool has_tool_side(struct desk *desk)
{
	struct caller *caller;

	LIST_FOREACH(caller, &desk->callers, link)
		if (caller->protocol != &vendor_protocol && caller->protocol != &hook_protocol &&
		    !caller->heard_end)
			return true;
	return false;
}

/* A request with no tools at all may be for a title or a summary. */
static int check_split(struct desk *desk, json_t *tools, struct error *err)
{
	json_t *profile = json_object_get(desk->settings, "profile");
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
	if (lacking || !has_tool_side(desk))
		return fail(err, -ENOTCONN,
			    "%s is without EZAF's tools: it has not connected to them, or has lost "
			    "them. Leave out any option that changes its tools or MCP servers",
			    get_str(profile, "title"));
	return 0;
}

int observe_tools(struct desk *desk, json_t *tools, struct error *err)
{
	int r = in_mode(desk, "split") ? check_split(desk, tools, err) : 0;

	if (r < 0)
		desk_finish(desk, err->text);
	return r;
}

void observe_answers(struct desk *desk, json_t *answers)
{
	FOR_ITEMS(answer, answers)
		use_answer(desk, answer, BY_MODEL);
}

void observe_calls(struct desk *desk, json_t *calls)
{
	FOR_ITEMS(call, calls) {
		if (in_mode(desk, "observe"))
			use_observe(use_note(desk, call, BY_MODEL));
		else if (in_mode(desk, "guard"))
			use_note(desk, call, BY_MODEL);
	}
}
