/* `ezaf prune`: the only thing that deletes a run. */
#include "cli/commands/command.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/ledger/ledger_view.h"
#include "cli/ledger/runs.h"
#include "cli/ledger/saved.h"
#include "cli/stage/stage.h"
#include "cli/term/screen.h"
#include "common/flags.h"

/* Why it should stay, or NULL. */
static const char *objection(const struct ledger_view *view, const char *id, int opened, bool force)
{
	if (view->running)
		return "it is still going";
	if (force)
		return NULL;
	/* A ledger may have been moved, and a service's client has none until the run ends. */
	if (opened < 0 && opened != -ENOENT && opened != -ENODATA)
		return "its ledger is damaged; --force deletes it";
	if (opened >= 0 && streq(ledger_view_state(view), "parked"))
		return "it is parked; --force deletes it";
	return stage_pending(id) ? "it has unreleased changes; --force deletes them" : NULL;
}

static bool is_old_enough(const struct ledger_view *view, json_t *options)
{
	struct stat info;

	return fstat(view->fd, &info) < 0 || info.st_mtim.tv_sec * 1000 +
							     info.st_mtim.tv_nsec / 1000000 +
							     get_int(options, "age", 0) <=
						     wall_clock_ms();
}

/* With its delegates. */
static int delete_run(const char *id, json_t *ids, struct error *err)
{
	autofree char *runs = place_runs();

	FOR_ITEMS(item, ids) {
		const char *rest = after_prefix(json_string_value(item), id);

		if (!rest || (*rest && *rest != '-'))
			continue;

		autofree char *path = xasprintf("%s/%s%s.ledger", runs, id, rest);
		if (unlink(path) < 0 && errno != ENOENT)
			return fail(err, -errno, "cannot delete %s: %m", path);
	}
	stage_remove(id);
	saved_remove(id);
	return 0;
}

static int prune(const char *id, json_t *ids, json_t *options, struct screen *screen,
		 struct error *err)
{
	autoview struct ledger_view view = { 0 };
	int opened = ledger_view_open(&view, id, LEDGER_FOR_READ, err);
	const char *stays = objection(&view, id, opened, get_bool(options, "force"));
	bool dry = get_bool(options, "dry-run");

	if (!is_old_enough(&view, options))
		return 0;
	if (stays) {
		log_line("kept %s: %s", id, stays);
		return 0;
	}
	if (!dry)
		try(delete_run(id, ids, err));

	autofree char *line = xasprintf("%s %s", dry ? "would delete" : "deleted", id);
	screen_lines(screen, STYLE_PLAIN, "", line);
	return 0;
}

static int find_named(json_t *names, json_t *ids, json_t *chosen, struct error *err)
{
	FOR_ITEMS(name, names) {
		size_t before = json_array_size(chosen);

		FOR_ITEMS(id, ids)
			if (after_prefix(json_string_value(id), json_string_value(name)) &&
			    !run_is_delegate(json_string_value(id)))
				list_add(chosen, json_incref(id));
		if (json_array_size(chosen) != before + 1 || json_string_length(name) == 0)
			return fail(
				err, -EINVAL,
				"\"%s\" is not the id of one run, or its start. See `ezaf runs`",
				json_string_value(name));
	}
	return 0;
}

static int prune_all(json_t *options, struct error *err)
{
	json_t *names = json_object_get(options, "operands");
	const char *age = get_str(options, "older-than");
	autojson json_t *ids = runs_list(), *chosen = json_array();
	struct screen screen;

	if (json_array_size(names) == 0 && !age && !json_object_get(options, "keep"))
		return fail(err, -EINVAL, "say which runs, as in: ezaf prune --older-than 30d");
	if (age && (!isalpha((uint8_t)age[MAX(strlen(age), 1) - 1]) ||
		    flag_set(&(struct flag){ "age", FLAG_SECONDS }, age, options, err) < 0))
		return fail(err, -EINVAL,
			    "--older-than takes a time with its unit, such as 30d or 12h");
	try(find_named(names, ids, chosen, err));
	FOR_ITEMS(id, json_array_size(names) == 0 ? ids : NULL)
		list_add(chosen, run_is_delegate(json_string_value(id)) ? NULL : json_incref(id));
	screen_init(&screen, STDOUT_FILENO);
	FOR_ITEMS(id, chosen)
		if (id_at + (size_t)get_int(options, "keep", 0) < json_array_size(chosen))
			try(prune(json_string_value(id), ids, options, &screen, err));
	return 0;
}

int command_prune(json_t *options)
{
	struct error err;
	int r = prune_all(options, &err);

	if (r < 0)
		log_line("%s", err.text);
	return r == 0 ? EXIT_DONE : r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}
