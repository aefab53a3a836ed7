/* `ezaf approve`: records the user's answer to a parked run, which uses it when it goes on. */
#include "cli/commands/command.h"

#include <unistd.h>

#include "cli/config/approvals.h"
#include "cli/config/model.h"
#include "cli/session/resume.h"
#include "cli/term/describe.h"
#include "cli/term/screen.h"

static bool is_chosen(json_t *request, json_t *options)
{
	FOR_ITEMS(start, json_object_get(options, "hash"))
		if (after_prefix(get_str(request, "hash"), json_string_value(start)))
			return true;
	return !json_object_get(options, "hash");
}

static void show(json_t *request, const char *verdict)
{
	autofree char *title = xasprintf("%s %.12s:", verdict, get_str(request, "hash"));
	autobuf struct buf text = { 0 };
	struct screen screen;

	describe_whole_request(&text, request);
	screen_init(&screen, STDERR_FILENO);
	screen_lines(&screen, STYLE_YELLOW, "", title);
	screen_lines(&screen, STYLE_BOLD, "  ? ", text.data);
}

static int answer(struct ledger_view *view, json_t *request, json_t *options, struct error *err)
{
	const char *workspace = get_str(view->settings, "workspace");
	const char *scope = get_str(options, "scope") ?: "once", *text = get_str(options, "answer");
	bool allow = !get_bool(options, "deny"),
	     is_query = streq(get_str(request, "effect"), "user.ask");
	autojson json_t *subject = subject_of(request, workspace, get_str(view->settings, "model"));

	if (allow && is_query && !text) {
		show(request, "Waiting:");
		return fail(err, -EINVAL, "this is a question. Give --answer TEXT, or --deny");
	}
	if (allow && !is_query && streq(scope, "project"))
		try(project_approve(workspace, subject, err));
	try(ledger_view_append(view, "approval",
			       map_of("hash", get_ref(request, "hash"), "allow",
				      json_boolean(allow), "scope", allow ? val_str(scope) : NULL,
				      "text", val_str(text)),
			       err));
	show(request, !allow ? "Denied" : is_query ? "Answered" : "Approved");
	return 0;
}

static int answer_all(struct ledger_view *view, json_t *options, struct error *err)
{
	try(ledger_view_open(view, get_str(options, OPTION_RESUMED), LEDGER_FOR_WRITE, err));

	autojson json_t *waiting = ledger_view_waiting(view);
	size_t answered = 0;
	FOR_ITEMS(request, waiting) {
		if (!is_chosen(request, options) ||
		    json_object_get(view->answers, get_str(request, "hash")))
			continue;
		try(answer(view, request, options, err));
		answered++;
	}
	if (answered == 0)
		return fail(
			err, -ENOENT,
			"%s waits for you in this run. `ezaf runs` shows what does, and `ezaf resume` goes on",
			json_array_size(waiting) > 0 ? "nothing with that hash" : "nothing");
	return 0;
}

/* A native agent is not ours to start, and ours needs a key. */
static bool can_go_on(const struct ledger_view *view, json_t *options)
{
	const char *mode = get_str(view->header, "mode");

	return !get_bool(options, "no-resume") &&
	       (streq(mode, "exec") || (streq(mode, "agent") && model_has_key(options)));
}

int command_approve(json_t *options)
{
	static struct ledger_view view;
	struct error err;
	int r = answer_all(&view, options, &err);

	if (r < 0) {
		log_line("%s", err.text);
		return r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	if (can_go_on(&view, options))
		return resume_run(&view, options);
	log_line("that is recorded. To go on: ezaf resume %s", get_str(view.header, "run"));
	return EXIT_DONE;
}
