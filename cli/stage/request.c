/* artifact.release: what the user is shown, and then exactly that is applied. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/stage/bundle.h"
#include "cli/stage/gate.h"
#include "cli/stage/operations.h"
#include "cli/stage/patch.h"
#include "cli/stage/replace.h"
#include "cli/stage/review.h"
#include "common/io.h"
#include "proto/policy.h"

/* Of the patch in a question to the user. */
#define SHOWN_MAX (8 * KiB)

static int open_request(struct gate *gate, const struct stage_order *order, const char *frozen,
			struct error *err)
{
	autobuf struct buf refusals = { 0 };

	try(gate_open_stage(gate, order, frozen, err));
	if (gate->store.about.checkout)
		return fail(err, -ENOTSUP,
			    "this runner returns the changes when the run ends, and the user can "
			    "release them then");
	if (!frozen)
		try(changes_select(&gate->changes, release_args_read(order->args).paths,
				   gate->workspace, gate->workspace, err));
	try(gate_examine(gate, true, err));
	review_refusals(&gate->review, &refusals);
	return gate_refuses(gate) ? fail(err, -EPERM, "%.900snothing was released", refusals.data)
				  : 0;
}

/* Leaves the changes in `frozen`, unless they would be refused. */
static int describe(const struct stage_order *order, const char *frozen, struct buf *out,
		    struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf patch = { 0 };

	try(open_request(&gate, order, NULL, err));
	try(bundle_write(frozen, order->run, &gate.changes, &gate.secrets, err));
	try(patch_make(&gate.changes, &gate.secrets, false, &patch, err));

	const char *cut = patch.len > SHOWN_MAX ? memrchr(patch.data, '\n', SHOWN_MAX) : NULL;
	if (cut)
		buf_truncate(&patch, (size_t)(cut + 1 - patch.data));
	patch_present(&patch, false, out);
	if (cut)
		buf_printf(out, "... for all of it: ezaf diff %s\n", frozen);
	review_list(&gate.review, true, out);
	review_warnings(&gate.review, out);
	if (changes_empty(&gate.changes))
		buf_puts(out, "There is nothing to release.\n");
	return 0;
}

int describe_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	autobuf struct buf text = { 0 };

	try(describe(order, order->question, &text, err));
	map_put(answer, "text", val_buf(&text));
	return 0;
}

static enum action action_for(const struct stage_order *order, json_t *args)
{
	return policy_decide(order->policy,
			     &(struct request){ "artifact.release", args, order->workspace })
		.action;
}

static int check_path(const struct stage_order *order, enum action decided, const char *path,
		      const char *where, struct error *err)
{
	autojson json_t *alone = map_of("paths", list_of(val_printf("./%s", path)));

	if (action_for(order, alone) <= decided)
		return 0;
	return fail(
		err, -EPERM,
		"the policy is stricter about %.500s%s, so nothing was released. Name the paths, "
		"and leave that out",
		path, where);
}

/* The router saw only the folders that were named, and a rule may be about a file in one. */
static int check_each_path(const struct stage_order *order, const struct changes *changes,
			   struct error *err)
{
	enum action decided = MAX(action_for(order, order->args), ACTION_REWRITE);
	const char *path;
	json_t *mode;

	FOR_CHANGES(change, changes)
		try(check_path(order, decided, change->path, "", err));
	if (!changes_have_commits(changes))
		return 0;
	if (!changes->committed)
		return fail(
			err, -EPERM,
			"the commits' files cannot be listed, so only the user can release them");
	json_object_foreach(changes->committed, path, mode)
		try(check_path(order, decided, path, ", in a commit", err));
	return check_path(order, decided, COMMITS_PATH, "", err);
}

int approved_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	const char *frozen = order->question;
	autogate struct gate gate = GATE_CLOSED;
	autoclose int lock = try(workspace_lock(order->workspace, err));
	/* If the user was told that it would fail, the file has the reason. */
	bool asked = read_short(AT_FDCWD, frozen, err->text, sizeof err->text) != -ENOENT;
	bool ready = (!asked || is_bundle(frozen)) &&
		     open_request(&gate, order, asked ? frozen : NULL, err) == 0 &&
		     check_each_path(order, &gate.changes, err) == 0;

	unlink(frozen);
	try(ready ? gate_release(&gate, err) : -EPERM);
	return json_object_update_new(answer, gate_outcome(&gate));
}
