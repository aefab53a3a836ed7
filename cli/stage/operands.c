#include "cli/stage/operands.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/config/options.h"
#include "cli/config/secrets.h"
#include "cli/stage/bundle.h"
#include "common/path.h"

/* Ids start with the date. Less than that could be a new file's name. */
static bool looks_like_id(const char *word)
{
	return strspn(word, "0123456789") >= 8 && !word[strspn(word, "0123456789abcdef-")];
}

/* Counts the stages whose ids start so, and whose workspaces hold `folder` unless that is NULL. */
static size_t find_stages(const char *start, const char *folder, char **latest)
{
	autofree char *place = place_stage(NULL);
	autodir DIR *list = unless_starved(opendir(place));
	size_t count = 0;

	for (const char *run; (run = tree_next(list));) {
		autojson json_t *about = after_prefix(run, start) ? store_get(run, "about") : NULL;
		const char *workspace = get_str(about, "workspace");

		if (!workspace || (folder && !path_within(folder, workspace)))
			continue;
		if (count++ == 0 || strcmp(run, *latest) > 0) {
			free(*latest);
			*latest = xstrdup(run);
		}
	}
	return count;
}

/* A run may have left a file that is named like a run, to be released in that one's place. */
static bool names_bundle(const char *word)
{
	autofree char *run = NULL;

	return word && !(looks_like_id(word) && find_stages(word, NULL, &run) > 0) &&
	       is_bundle(word);
}

/* Yields whether `word` names a run. If it does not, it is a path, and the run is the latest. */
static int find_run(const char *word, const char *here, bool anywhere, char **run, char **ledger,
		    struct error *err)
{
	autoview struct ledger_view view = { .fd = -1 };
	bool exists = word && access(word, F_OK) == 0;
	size_t matches = word && looks_like_id(word) ? find_stages(word, NULL, run) : 0;

	if (matches > 0 && exists && !streq(word, *run))
		return fail(err, -ENOTUNIQ,
			    "%s is a file here, and the start of a run's id. Write ./%s, or the "
			    "whole id",
			    word, word);
	if (matches > 1)
		return fail(err, -ENOTUNIQ, "%zu runs start with %s. Give more of the id", matches,
			    word);
	if (matches == 1)
		return true;
	if (word && (exists ? is_ledger(word) : looks_like_id(word))) {
		try(ledger_view_open(&view, word, LEDGER_READ, err));
		*run = xstrdup(view.header.run ?: "");
		*ledger = xstrdup(view.path);
		return true;
	}
	if (find_stages("", here, run) > 0 || (anywhere && find_stages("", NULL, run) > 0))
		return false;
	if (word)
		return fail(err, -ENOENT,
			    "%s is not a run or a bundle, and no run was staged in %s", word, here);
	return fail(err, -ENOENT,
		    "no run was staged in %s. Name a run or a bundle, or start a run with --stage",
		    here);
}

static int open_run(const char *word, const char *here, struct gate *gate, struct ledger_view *view,
		    struct error *err)
{
	autofree char *run = NULL, *ledger = NULL;
	int named = try(find_run(word, here, !view, &run, &ledger, err));
	autojson json_t *about = store_get(run, "about");

	if (view && about) {
		try(ledger_view_open(view, ledger ?: get_str(about, "ledger") ?: run, LEDGER_WRITE,
				 err));
		if (!streq(view->header.run, run))
			return fail(err, -EINVAL,
				    "%s is no longer the ledger of run %s. Give that ledger's path",
				    view->path, run);
	}
	if (get_str(about, "checkout") && !store_has(run, STAGE_REMOTE_BUNDLE))
		log_line(
			"a runner with a checkout of its own returns changes only as the run ends");
	try(gate_open_stage(gate, run, NULL, err));
	return named;
}

int operands_open(struct options *options, struct gate *gate, struct ledger_view *view,
		  struct error *err)
{
	const char *first = options_operand(options, 0), *given = options->workspace;
	autofree char *dir = xasprintf("%s/.", given ?: "."), *folder = xrealpath(dir);
	autofree char *here = unless_starved(getcwd(NULL, 0));
	autojson json_t *paths = json_copy(options->operands);
	autojson json_t *fingerprints = json_array();
	bool bundle = names_bundle(first);

	if (!folder || (given && !*given))
		return fail(err, -ENOENT, "\"%s\" is no folder. Check --workspace", given ?: ".");
	if (bundle)
		try(gate_open_bundle(gate, first, err));
	if (bundle || try(open_run(first, folder, gate, view, err)))
		json_array_remove(paths, 0);
	if (bundle || (given && !path_within(folder, gate->workspace))) {
		free(gate->workspace);
		gate->workspace = steal(folder);
	}
	FOR_ITEMS(path, options->secret_file)
		try(secrets_read(json_string_value(path), fingerprints, err));
	try(secrets_add(&gate->secrets, fingerprints, err));

	int r = changes_select(&gate->changes, paths, gate->workspace,
			       here && path_within(here, gate->workspace) ? here : gate->workspace,
			       err);
	return r == -ENOENT && json_array_size(paths) > 0 &&
			       streq(json_string_value(json_array_get(paths, 0)), first)
		       ? fail_while(err, r, "%.200s is no run or bundle, so this is about run %s",
				    first, gate->run)
		       : r;
}
