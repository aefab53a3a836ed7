#include "cli/session/resume.h"

#include <unistd.h>

#include "cli/commands/command.h"
#include "cli/config/options.h"
#include "cli/config/policy/choose.h"
#include "cli/config/settings.h"
#include "cli/ledger/runs.h"
#include "cli/ledger/saved.h"
#include "cli/session/conversation.h"
#include "proto/policy.h"

/* How far back the latest run here is looked for. */
#define SEARCHED_MAX 2000
#define OPTION_ADOPTED "adopted"

static bool is_wanted(const struct ledger_view *view, const char *workspace, bool waiting)
{
	autojson json_t *requests = ledger_view_waiting(view);

	return streq(get_str(view->settings, "workspace"), workspace) &&
	       (waiting ? json_array_size(requests) > 0
			: streq(get_str(view->header, "mode"), "agent"));
}

static int open_latest(struct ledger_view *view, json_t *options, bool waiting, struct error *err)
{
	autofree char *workspace = xrealpath(get_str(options, "workspace") ?: ".");
	autojson json_t *ids = runs_list();

	for (size_t left = json_array_size(ids), searched = 0; left > 0 && searched < SEARCHED_MAX;
	     searched++) {
		const char *id = json_string_value(json_array_get(ids, --left));

		if (!run_is_delegate(id) && ledger_view_open(view, id, LEDGER_FOR_READ, err) == 0 &&
		    is_wanted(view, workspace, waiting))
			return 0;
		ledger_view_close(view);
	}
	return fail(err, -ENOENT, "no %s in %s. `ezaf runs` lists them all",
		    waiting ? "run waits for you" : "conversation has been held",
		    workspace ?: "that folder");
}

/* Whether it lies where this user's run of that id was written. */
static bool is_in_place(const struct ledger_view *view)
{
	autofree char *own = ledger_of(get_str(view->header, "run"));
	autofree char *expected = xrealpath(own), *real = xrealpath(view->path);

	return streq(expected, real);
}

/* Outside the user's state, a file may have been written by a jail, or by anyone. */
static bool has_own_settings(const struct ledger_view *view)
{
	autojson json_t *saved = saved_load(get_str(view->header, "run"));
	autojson json_t *seal = saved_seal(get_str(view->settings, "workspace"),
					   json_object_get(view->settings, "policy"));

	return (is_in_place(view) && !get_str(saved, "ledger")) ||
	       json_equal(seal, json_object_get(saved, "seal"));
}

/* A stranger's ledger gets no more than a run that was started here without flags. */
static int check_foreign(const struct ledger_view *view, json_t *options, struct error *err)
{
	json_t *policy = json_object_get(view->settings, "policy");
	autofree char *here = xrealpath(".");
	bool wide = json_object_get(policy, "jail") || json_object_get(policy, "mcp") ||
		    policy_may_allow(policy, "net.fetch") ||
		    policy_may_allow(policy, "net.connect");

	if ((wide && !get_str(options, "policy")) ||
	    (!streq(here, get_str(view->settings, "workspace")) && !get_str(options, "workspace")))
		return fail(
			err, -EPERM,
			"%s was not made here, so its workspace and policy are not taken on trust. "
			"Give --workspace and --policy",
			view->path);
	return 0;
}

static void recall(const struct ledger_view *view, bool own, json_t *options)
{
	autojson json_t *saved = own ? saved_load(get_str(view->header, "run")) : NULL;
	autojson json_t *earlier = get_ref(saved, "flags") ?: json_object();
	const char *model = get_str(view->settings, "model"), *chosen = get_str(options, "model");

	map_put(earlier, "model", val_str(model));
	map_put(earlier, "workspace", get_ref(view->settings, "workspace"));
	map_put(earlier, "read-only",
		get_ref(json_object_get(view->settings, "jail"), "read_only"));
	map_put(earlier, "stage", get_ref(view->settings, "staged"));
	if (model && (!chosen || strncmp(model, chosen, strcspn(model, "/") + 1) == 0))
		map_put(options, "earlier-base-url", get_ref(saved, "base_url"));
	options_fill(options, earlier, ~0u);
	map_put(options, OPTION_POLICY, json_deep_copy(json_object_get(view->settings, "policy")));
	map_put(options, OPTION_RESUMED, val_str(view->path));
}

int resume_recall_options(json_t *options, bool waiting, struct error *err)
{
	const char *name = get_bool(options, "continue") ? NULL : options_operand(options, 0);
	autoview struct ledger_view view = { 0 };

	if (name && strchr(name, ' ') && access(name, F_OK) < 0)
		return fail(
			err, -EINVAL,
			"name the run before the message, or use `ezaf run --continue MESSAGE`");
	try(name ? ledger_view_open(&view, name, LEDGER_FOR_READ, err)
		 : open_latest(&view, options, waiting, err));
	if (json_object_get(view.header, "ancestors"))
		return fail(err, -EINVAL,
			    "this is a delegate, which cannot go on without its parent. Name %s",
			    get_str(view.header, "parent") ?: "that");

	bool own = has_own_settings(&view);
	if (!own)
		try(check_foreign(&view, options, err));
	map_put(options, OPTION_ADOPTED, json_boolean(!own || !is_in_place(&view)));
	if (name)
		json_array_remove(json_object_get(options, "operands"), 0);
	recall(&view, own, options);
	return 0;
}

/* The one command of `ezaf exec` is asked for again only if it never started. */
static int resume_exec(struct ledger_view *view, json_t *options)
{
	json_t *request = json_object_get(view->open, SESSION_EFFECT);

	if (!get_str(request, "hash")) {
		log_line(
			"this run was one command, which is not run again unasked. Use `ezaf exec`");
		return EXIT_USAGE;
	}
	return exec_run(options, view, json_object_get(request, "args"));
}

int resume_run(struct ledger_view *view, json_t *options)
{
	const char *mode = get_str(view->header, "mode");

	view->adopted = get_bool(options, OPTION_ADOPTED);
	if (view->adopted)
		ledger_view_forget_approvals(view);
	if (view->had_setup && !json_object_get(options, "setup"))
		log_line(
			"the jail is new, so what --setup put outside the workspace is gone. Give --setup again if that is needed");
	if (streq(mode, "exec"))
		return resume_exec(view, options);
	if (streq(mode, "effects"))
		return effects_run(options, view);
	if (streq(mode, "agent"))
		return conversation_run(options, view);
	log_line("a run of the mode \"%s\" cannot be resumed", mode ?: "?");
	return EXIT_USAGE;
}

int command_resume(json_t *options)
{
	static struct ledger_view view;
	struct error err;

	if (get_str(options, "ledger")) {
		log_line("a run goes on in its own ledger. Leave out --ledger, or use `ezaf fork`");
		return EXIT_USAGE;
	}
	if (ledger_view_open(&view, get_str(options, OPTION_RESUMED), LEDGER_FOR_WRITE, &err) == 0)
		return resume_run(&view, options);
	log_line("%s", err.text);
	return EXIT_FAILED;
}
