#include "cli/session/workspace/workspace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/stage/base.h"
#include "cli/stage/bundle.h"
#include "cli/stage/copy.h"
#include "cli/stage/gate.h"
#include "cli/stage/patch.h"
#include "cli/stage/remote_bundle.h"
#include "cli/stage/review.h"

/* Removes what a start that was killed while it copied has left. */
static void sweep(void)
{
	autofree char *place = place_stage(NULL);
	autodir DIR *list = unless_starved(opendir(place));

	for (const char *run; (run = tree_next(list));) {
		if (store_has(run, "about") || !store_has(run, STORE_TREE))
			continue;

		autoclose int dir = tree_open(dirfd(list), run, O_DIRECTORY);
		if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0 && !store_has(run, "about"))
			tree_remove(dirfd(list), run, false);
	}
}

static bool is_asked_for(const struct session *session)
{
	return session->options->stage || session->options->bundle;
}

int workspace_prepare(struct session *session, json_t *jail, json_t *runner_flags,
		      struct error *err)
{
	const char *bundle = session->options->bundle;
	autofree char *ledger = session->ledger ? xrealpath(session->ledger) : NULL;
	autostore struct store store = STORE_CLOSED;

	if (!is_asked_for(session) && !store_has(session->run, "."))
		return 0;
	try(remote_bundle_check_can_go_on(session->run, err));
	if (bundle)
		try(bundle_check_target(bundle, err));
	if (!session->resumes && remote_bundle_is_expected(session))
		return 0;
	try(place_check_workspace(session->workspace, err));
	sweep();
	try(store_open(&store, session->run, true, err));
	session->staged = true;
	try(store_fill(&store, session->workspace, ledger, err));
	map_put(jail, "stage", val_printf("%s/" STORE_TREE, store.path));
	list_add(runner_flags, val_printf("--root=%s", get_str(jail, "stage")));
	return 0;
}

/* Those of earlier times stay: a resumed run may have another key, and no --secret-file. */
int workspace_opened(struct session *session, struct error *err)
{
	autostore struct store store = STORE_CLOSED;

	if (get_str(session->facts, "checkout") && !session->unrecorded)
		try(remote_bundle_await(session, err));
	if (!session->staged && is_asked_for(session))
		return fail(err, -ESTALE,
			    "the runner no longer has a checkout of its own; try again");
	if (!session->staged)
		return 0;
	try(store_open(&store, session->run, false, err));

	autojson json_t *kept = store_get(session->run, "secrets") ?: json_array();
	list_add(kept, get_ref(session->facts, "secrets"));
	return store_put(&store, "secrets", kept, err);
}

static int close_with_bundle(struct session *session, struct gate *gate, const char *path,
			     struct error *err)
{
	autoview struct ledger_view view = { .fd = -1 };
	autofree char *count = review_count(gate->review);
	autobuf struct buf lines = { 0 };

	try(ledger_view_open(&view, session->ledger, LEDGER_WRITE, err));
	try(gate_record_leaks(gate, &view, err));
	review_refusals(gate->review, &lines);
	gate_say(&lines);
	try(gate_write_bundle(gate, path, err));
	log_line("wrote %s to %s, artifact %s", count, path, get_str(gate->review, "artifact"));
	return gate_record(gate, &view, path, err);
}

int workspace_close(struct session *session, struct error *err)
{
	const char *bundle = session->options->bundle;
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf lines = { 0 };

	if (!session->staged)
		return 0;
	/* A run that never opened leaves nothing. */
	if (!store_has(session->run, "secrets") && !session->facts)
		workspace_discard(session->run);
	if (!session->facts)
		return 0;
	if (get_str(session->facts, "checkout"))
		try(remote_bundle_keep(session, err));
	try(gate_open_stage(&gate, session->run, NULL, err));
	try(gate_examine(&gate, false, err));
	review_warnings(gate.review, &lines);
	if (!bundle)
		review_refusals(gate.review, &lines);
	gate_say(&lines);

	autofree char *count = review_count(gate.review);
	if (!changes_empty(&gate.changes))
		log_line("staged %s. Review with `ezaf diff %s`, and apply with `ezaf release %s`",
			 count, session->run, session->run);
	else
		log_line("run %s has nothing to release", session->run);
	if (bundle)
		try(close_with_bundle(session, &gate, bundle, err));
	return changes_empty(&gate.changes) && json_object_size(gate.changes.withheld) == 0
		       ? store_empty(&gate.store, err)
		       : 0;
}

int workspace_snapshot(const char *from, const char *to, struct error *err)
{
	autostore struct store old = STORE_CLOSED, new = STORE_CLOSED;

	if (!store_has(from, "about"))
		return 0;
	try(remote_bundle_check_can_go_on(from, err));
	try(store_open(&old, from, false, err));
	try(store_open(&new, to, true, err));

	/* The base goes last, as it does in a new stage. */
	const char *const parts[] = { "secrets", STORE_TREE, STORE_ORIGIN, STORE_REFS, STAGE_BASE };
	json_object_del(old.about, "ledger");
	try(store_put(&new, "about", old.about, err));
	FOR_EACH(part, parts) {
		struct copy copy = { 0 };

		try(copy_tree(&copy, old.dir, *part, new.dir, *part, err));
		/* The fork would take them to have been deleted. */
		if (copy.unreadable > 0)
			return fail(err, -EACCES,
				    "%s has files that cannot be read. Run chmod -R u+rX on it",
				    old.path);
	}
	return 0;
}

void workspace_discard(const char *run)
{
	autofree char *place = place_stage(NULL);
	autoclose int dir = open(place, O_DIRECTORY | O_CLOEXEC);
	autostore struct store store = STORE_CLOSED;
	struct error unused;

	if (!store_has(run, "."))
		return;
	/* The base goes first, so that what is left midway does not look like deletions. */
	if (store_open(&store, run, false, &unused) == 0)
		store_empty(&store, &unused);

	int r = tree_remove(dir, run, false);
	if (r < 0)
		log_line("cannot remove %s/%s: %s", place, run, strerror(-r));
}

int workspace_changes(const char *run, struct buf *patch, struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;

	try(gate_open_stage(&gate, run, NULL, err));
	return patch_make(&gate.changes, &gate.secrets, false, patch, err);
}
