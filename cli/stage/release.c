/* `ezaf release`: applies changes to a workspace, or writes them to a bundle. */
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/stage/freeze.h"
#include "cli/stage/gate.h"
#include "cli/stage/operations.h"
#include "cli/stage/replace.h"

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

static int release(const struct stage_order *order, bool only_check, struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf lines = { 0 };
	bool to_apply = !order->bundle;
	autoclose int lock =
		to_apply && !only_check ? try(workspace_lock(order->workspace, err)) : -1;

	try(gate_open_operands(&gate, order, err));
	try(gate_examine(&gate, to_apply, err));
	if (options_read(order->options).json)
		json_print(gate.review.map);
	if (!gate_refuses(&gate))
		review_list(&gate.review, true, &lines);
	review_warnings(&gate.review, &lines);
	review_refusals(&gate.review, &lines);
	gate_say(&lines);
	if (gate_refuses(&gate)) {
		if (order->run && !only_check)
			try(gate_record_leaks(&gate, err));
		return fail(err, -EPERM,
			    "nothing was released. To go on without a path, add ':!PATH'; without "
			    "the commits, ':!" COMMITS_PATH "'");
	}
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
