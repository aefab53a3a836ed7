/* `ezaf release`: applies changes to a workspace, or writes them to a bundle. */
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/config/release_flags.h"
#include "cli/stage/commits.h"
#include "cli/stage/freeze.h"
#include "cli/stage/gate.h"
#include "cli/stage/operations.h"
#include "cli/stage/replace.h"
#include "proto/checkout.h"

/* Only about what would run later, and only where someone can answer. */
static bool is_confirmed(const struct gate *gate, const struct stage_order *order)
{
	char reply[16];

	if (options_read(order->options).yes || !isatty(STDIN_FILENO) || !isatty(STDERR_FILENO) ||
	    json_array_size(gate->review.runs_later) == 0)
		return true;
	fputs("Release these? [y/N] ", stderr);
	return fgets(reply, sizeof reply, stdin) &&
	       (strcasecmp(reply, "y\n") == 0 || strcasecmp(reply, "yes\n") == 0);
}

/* Gives back the room of a stage that has nothing left. */
static int tell_the_rest(struct gate *gate, struct error *err)
{
	autochanges struct changes rest = { 0 };

	try(freeze(&gate->store, gate->workspace, &rest, err));
	if (!changes_empty(&rest))
		log_line("more is staged: `ezaf release %s` applies the rest", gate->run);
	else if (json_object_size(rest.withheld) > 0 && gate->store.about.checkout)
		log_line("the runner keeps what it did not return for %d days", CHECKOUT_KEPT_DAYS);
	else if (json_object_size(rest.withheld) > 0)
		log_line("what is never released stays in %s/" STAGE_TREE, gate->store.path);
	else
		return store_empty(&gate->store, err);
	return 0;
}

static int pass(struct gate *gate, const struct stage_order *order, struct error *err)
{
	const char *bundle = order->bundle;
	autofree char *count = review_count(&gate->review);

	if (!bundle && !is_confirmed(gate, order))
		return fail(err, -ECANCELED, "nothing was released");
	try(bundle ? gate_write_bundle(gate, bundle, err) : gate_release(gate, err));
	log_line("%s %s to %s, artifact %s", bundle ? "wrote" : "released", count,
		 bundle ?: gate->workspace, gate->review.artifact);
	if (!order->run)
		return 0;
	try(gate_record(gate, err));
	return bundle ? 0 : tell_the_rest(gate, err);
}

/* The stage stays, since it may have more than a branch can hold. */
static int to_branch(struct gate *gate, const struct stage_order *order, const char *name,
		     bool only_check, struct error *err)
{
	int r = gate_release_to_branch(gate, name, only_check, err);

	if (r < 0)
		return fail_while(err, r, "cannot make the branch \"%.200s\"", name);
	if (only_check) {
		log_line("the branch %s can be made. Artifact %s", name, gate->review.artifact);
		return 0;
	}
	log_line(
		"committed the changes to the branch %s, but for files that git ignores. Artifact %s",
		name, gate->review.artifact);
	return order->run ? gate_record(gate, err) : 0;
}

static int refuse(const struct gate *gate, const struct stage_order *order, bool only_check,
		  struct error *err)
{
	bool needs = false;

	FOR_ITEMS(ref, gate->changes.refs)
		needs |= commits_is_need(ref);
	if (needs && store_has(order->run, STAGE_BASE))
		log_line("the stage is in %s/" STAGE_TREE "/" STAGE_WORK, gate->store.path);
	if (order->run && !only_check)
		try(gate_record_leaks(gate, err));
	return fail(err, -EPERM,
		    "nothing was released. To go on without a path, add ':!PATH'; without the "
		    "commits, ':!" COMMITS_PATH "'. To merge with git, give --branch NAME");
}

static int release(const struct stage_order *order, bool only_check, struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf lines = { 0 };
	const char *branch = release_flags_read(order->options).branch;
	bool to_apply = !order->bundle;
	autoclose int lock =
		to_apply && !only_check ? try(workspace_lock(order->workspace, err)) : -1;

	if (branch && order->bundle)
		return fail(err, -EINVAL, "give --branch or --bundle, and not both");
	try(gate_open_operands(&gate, order, err));
	try(branch ? gate_examine_for_branch(&gate, err) : gate_examine(&gate, to_apply, err));
	if (options_read(order->options).json)
		json_print(gate.review.map);
	if (!gate_refuses(&gate))
		review_list(&gate.review, true, &lines);
	review_warnings(&gate.review, &lines);
	review_refusals(&gate.review, &lines);
	gate_say(&lines);
	if (gate_refuses(&gate))
		return refuse(&gate, order, only_check, err);
	if (branch && !changes_empty(&gate.changes))
		return to_branch(&gate, order, branch, only_check, err);
	if (only_check)
		log_line("the hashes match, and this can be released. Artifact %s",
			 gate.review.artifact);
	else if (to_apply && changes_empty(&gate.changes))
		log_line("run %s has nothing to release", gate.run);
	else
		return pass(&gate, order, err);
	return 0;
}

int check_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	return release(order, true, err);
}

int release_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	return release(order, false, err);
}
