#include "cli/stage/stage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/stage/base.h"
#include "cli/stage/bundle.h"
#include "cli/stage/copy.h"
#include "cli/stage/gate.h"
#include "cli/stage/patch.h"
#include "cli/stage/returned.h"
#include "cli/stage/review.h"
#include "common/io.h"
#include "proto/policy.h"

/* Of the patch in a question to the user. */
#define SHOWN_MAX (8 * KiB)

/* Removes what a start that was killed while it copied has left. */
static void sweep(void)
{
	autofree char *place = store_place(NULL);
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
	return get_bool(session->options, "stage") || get_str(session->options, "bundle");
}

int stage_open(struct session *session, json_t *jail, json_t *runner_flags, struct error *err)
{
	const char *bundle = get_str(session->options, "bundle");
	autofree char *ledger = session->ledger ? xrealpath(session->ledger) : NULL;
	autostore struct store store = STORE_CLOSED;

	if (!is_asked_for(session) && !store_has(session->run, "."))
		return 0;
	try(returned_check_can_go_on(session->run, err));
	if (bundle)
		try(bundle_check_target(bundle, err));
	if (!session->resumes && returned_is_expected(session))
		return 0;
	try(gate_check_workspace(session->workspace, err));
	sweep();
	try(store_open(&store, session->run, true, err));
	session->staged = true;
	try(store_fill(&store, session->workspace, ledger, err));
	map_put(jail, "stage", val_printf("%s/" STORE_TREE, store.path));
	list_add(runner_flags, val_printf("--root=%s", get_str(jail, "stage")));
	return 0;
}

/* Those of earlier times stay: a resumed run may have another key, and no --secret-file. */
int stage_opened(struct session *session, struct error *err)
{
	autostore struct store store = STORE_CLOSED;

	if (get_str(session->facts, "checkout") && !session->unrecorded)
		try(returned_await(session, err));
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
	autohistory struct history history = { .fd = -1 };
	autofree char *count = review_count(gate->review);
	autobuf struct buf lines = { 0 };

	try(history_open(&history, session->ledger, HISTORY_WRITE, err));
	try(gate_record_leaks(gate, &history, err));
	review_refusals(gate->review, &lines);
	gate_say(&lines);
	try(gate_write_bundle(gate, path, err));
	log_line("wrote %s to %s, artifact %s", count, path, get_str(gate->review, "artifact"));
	return gate_record(gate, &history, path, err);
}

int stage_close(struct session *session, struct error *err)
{
	const char *bundle = get_str(session->options, "bundle");
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf lines = { 0 };

	if (!session->staged)
		return 0;
	/* A run that never opened leaves nothing. */
	if (!store_has(session->run, "secrets") && !session->facts)
		stage_remove(session->run);
	if (!session->facts)
		return 0;
	if (get_str(session->facts, "checkout"))
		try(returned_keep(session, err));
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

/* Where the changes that the user was shown wait for the answer, which may come after a resume. */
static char *place_of_question(const struct session *session, const char *id, json_t *args)
{
	autojson json_t *request = map_of("id", val_str(id), "args", json_incref(args));
	autojson json_t *hash = hash_of(request);
	autofree char *place = store_place(session->run);

	return xasprintf("%s/asked-%.16s", place, json_string_value(hash) ?: "");
}

static int open_request(struct gate *gate, const char *run, json_t *args, const char *frozen,
			struct error *err)
{
	autobuf struct buf refusals = { 0 };

	try(gate_open_stage(gate, run, frozen, err));
	if (get_str(gate->store.about, "checkout"))
		return fail(err, -ENOTSUP,
			    "this runner returns the changes when the run ends, and the user can "
			    "release them then");
	if (!frozen)
		try(changes_select(&gate->changes, json_object_get(args, "paths"), gate->workspace,
				   gate->workspace, err));
	try(gate_examine(gate, true, err));
	review_refusals(gate->review, &refusals);
	return gate_refuses(gate) ? fail(err, -EPERM, "%.900snothing was released", refusals.data)
				  : 0;
}

/* Leaves the changes in `frozen`, unless they would be refused. */
static int describe(const char *run, json_t *args, const char *frozen, struct buf *out,
		    struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf patch = { 0 };

	try(open_request(&gate, run, args, NULL, err));
	try(bundle_write(frozen, run, &gate.changes, &gate.secrets, err));
	try(patch_make(&gate.changes, &gate.secrets, false, &patch, err));

	const char *cut = patch.len > SHOWN_MAX ? memrchr(patch.data, '\n', SHOWN_MAX) : NULL;
	if (cut)
		buf_truncate(&patch, (size_t)(cut + 1 - patch.data));
	patch_present(&patch, false, out);
	if (cut)
		buf_printf(out, "... for all of it: ezaf diff %s\n", frozen);
	review_list(gate.review, true, out);
	review_warnings(gate.review, out);
	if (changes_empty(&gate.changes))
		buf_puts(out, "There is nothing to release.\n");
	return 0;
}

void stage_describe(struct session *session, const char *id, json_t *args, struct buf *out)
{
	autofree char *frozen = place_of_question(session, id, args);
	struct error err;

	buf_puts(out, out->len > 0 && out->data[out->len - 1] != '\n' ? "\n" : "");
	if (!session->staged) {
		buf_puts(out, "This run is not staged, so there is nothing to release.\n");
		return;
	}
	unlink(frozen);
	if (describe(session->run, args, frozen, out, &err) == 0)
		return;
	/* In place of the changes, so that an approval cannot release what was not shown. */
	tree_put(AT_FDCWD, frozen, err.text, strlen(err.text));
	buf_printf(out, "This will fail: %s\n", err.text);
}

static enum action action_for(const struct session *session, json_t *args)
{
	return policy_decide(session->policy,
			     &(struct request){ "artifact.release", args, session->workspace })
		.action;
}

static int check_path(const struct session *session, enum action decided, const char *path,
		      const char *where, struct error *err)
{
	autojson json_t *alone = map_of("paths", list_of(val_printf("./%s", path)));

	if (action_for(session, alone) <= decided)
		return 0;
	return fail(
		err, -EPERM,
		"the policy is stricter about %.500s%s, so nothing was released. Name the paths, "
		"and leave that out",
		path, where);
}

/* The router saw only the folders that were named, and a rule may be about a file in one. */
static int check_each_path(const struct session *session, json_t *args,
			   const struct changes *changes, struct error *err)
{
	enum action decided = MAX(action_for(session, args), ACTION_REWRITE);
	const char *path;
	json_t *mode;

	FOR_CHANGES(change, changes)
		try(check_path(session, decided, change->path, "", err));
	if (!changes_have_commits(changes))
		return 0;
	if (!changes->committed)
		return fail(
			err, -EPERM,
			"the commits' files cannot be listed, so only the user can release them");
	json_object_foreach(changes->committed, path, mode)
		try(check_path(session, decided, path, ", in a commit", err));
	return check_path(session, decided, COMMITS_PATH, "", err);
}

json_t *stage_release(struct session *session, const char *id, json_t *args)
{
	autofree char *frozen = place_of_question(session, id, args);
	autogate struct gate gate = GATE_CLOSED;
	struct error err;
	bool asked = read_short(AT_FDCWD, frozen, err.text, sizeof err.text) != -ENOENT;

	if (!session->staged)
		return result_failure("error",
				      "this run is not staged, so its changes are in the workspace "
				      "already. The user can hold them back with --stage");

	bool ready = (!asked || is_bundle(frozen)) &&
		     open_request(&gate, session->run, args, asked ? frozen : NULL, &err) == 0 &&
		     check_each_path(session, args, &gate.changes, &err) == 0;
	unlink(frozen);
	return ready && gate_release(&gate, &err) == 0 ? result_ok(gate_outcome(&gate))
						       : result_failure("error", "%s", err.text);
}

int stage_fork(const char *from, const char *to, struct error *err)
{
	autostore struct store old = STORE_CLOSED, new = STORE_CLOSED;

	if (!store_has(from, "about"))
		return 0;
	try(returned_check_can_go_on(from, err));
	try(store_open(&old, from, false, err));
	try(store_open(&new, to, true, err));

	/* The base goes last, as it does in a new stage. */
	const char *const parts[] = { "secrets", STORE_TREE, STORE_ORIGIN, STORE_REFS, BASE_FILE };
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

bool stage_pending(const char *run)
{
	return store_has(run, BASE_FILE) || store_has(run, STORE_RETURNED);
}

void stage_remove(const char *run)
{
	autofree char *place = store_place(NULL);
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
