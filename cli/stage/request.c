/* artifact.release: what the user is shown, and then exactly that is applied. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/session/workspace/workspace.h"
#include "cli/stage/bundle.h"
#include "cli/stage/gate.h"
#include "cli/stage/patch.h"
#include "cli/stage/review.h"
#include "common/io.h"
#include "proto/policy.h"

/* Of the patch in a question to the user. */
#define SHOWN_MAX (8 * KiB)

/* Where the changes that the user was shown wait for the answer, which may come after a resume. */
static char *place_of_question(const struct session *session, const char *id, json_t *args)
{
	autojson json_t *request = map_of("id", val_str(id), "args", json_incref(args));
	autojson json_t *hash = hash_of(request);
	autofree char *place = place_stage(session->run);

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

void workspace_describe_release(struct session *session, const char *id, json_t *args,
				struct buf *out)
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

json_t *workspace_release(struct session *session, const char *id, json_t *args)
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
