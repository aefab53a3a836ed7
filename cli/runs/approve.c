/* `ezaf approve`: records the user's answer to a parked run, which uses it when it goes on. */
#include "cli/command.h"

#include <unistd.h>

#include "cli/consent/project.h"
#include "cli/describe.h"
#include "cli/model.h"
#include "cli/runs/resume.h"
#include "cli/screen.h"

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

static int answer(struct history *history, json_t *request, json_t *options, struct error *err)
{
	const char *workspace = get_str(history->settings, "workspace");
	const char *scope = get_str(options, "scope") ?: "once", *text = get_str(options, "answer");
	bool allow = !get_bool(options, "deny"),
	     is_query = streq(get_str(request, "effect"), "user.ask");
	autojson json_t *subject =
		subject_of(request, workspace, get_str(history->settings, "model"));

	if (allow && is_query && !text) {
		show(request, "Waiting:");
		return fail(err, -EINVAL, "this is a question. Give --answer TEXT, or --deny");
	}
	if (allow && !is_query && streq(scope, "project"))
		try(project_approve(workspace, subject, err));
	try(history_append(history, "approval",
			   map_of("hash", get_ref(request, "hash"), "allow", json_boolean(allow),
				  "scope", allow ? val_str(scope) : NULL, "text", val_str(text)),
			   err));
	show(request, !allow ? "Denied" : is_query ? "Answered" : "Approved");
	return 0;
}

static int answer_all(struct history *history, json_t *options, struct error *err)
{
	try(history_open(history, get_str(options, OPTION_RESUMED), HISTORY_WRITE, err));

	autojson json_t *waiting = history_waiting(history);
	size_t answered = 0;
	FOR_ITEMS(request, waiting) {
		if (!is_chosen(request, options) ||
		    json_object_get(history->answers, get_str(request, "hash")))
			continue;
		try(answer(history, request, options, err));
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
static bool can_go_on(const struct history *history, json_t *options)
{
	const char *mode = get_str(history->header, "mode");

	return !get_bool(options, "no-resume") &&
	       (streq(mode, "exec") || (streq(mode, "agent") && model_has_key(options)));
}

int command_approve(json_t *options)
{
	static struct history history;
	struct error err;
	int r = answer_all(&history, options, &err);

	if (r < 0) {
		log_line("%s", err.text);
		return r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	if (can_go_on(&history, options))
		return resume_run(&history, options);
	log_line("that is recorded. To go on: ezaf resume %s", get_str(history.header, "run"));
	return EXIT_DONE;
}
