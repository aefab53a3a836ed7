/* `ezaf release`: applies changes to a workspace, or writes them to a bundle. */
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/json.h"
#include "cli/base/places.h"
#include "cli/stage/commands.h"
#include "cli/stage/freeze.h"
#include "cli/stage/operands.h"
#include "cli/stage/review.h"

/* Only about what would run later, and only where someone can answer. */
static bool is_confirmed(const struct gate *gate, struct options *options)
{
	char reply[16];

	if (options->yes || !isatty(STDIN_FILENO) || !isatty(STDERR_FILENO) ||
	    json_array_size(json_object_get(gate->review, "runs_later")) == 0)
		return true;
	fputs("Release these? [y/N] ", stderr);
	return fgets(reply, sizeof reply, stdin) &&
	       (strcasecmp(reply, "y\n") == 0 || strcasecmp(reply, "yes\n") == 0);
}

/* Gives back the room of a stage that has nothing left. */
static int tell_the_rest(struct gate *gate, struct error *err)
{
	autochanges struct changes rest = { 0 };

	try(freeze(&gate->store, &rest, err));
	if (!changes_empty(&rest))
		log_line("more is staged: `ezaf release %s` applies the rest", gate->run);
	else if (json_object_size(rest.withheld) > 0)
		log_line("what is never released stays in %s/" STORE_TREE, gate->store.path);
	else
		return store_empty(&gate->store, err);
	return 0;
}

static int pass(struct gate *gate, struct ledger_view *view, struct options *options,
		struct error *err)
{
	const char *bundle = options->bundle;
	autofree char *count = review_count(gate->review);

	if (!bundle && !is_confirmed(gate, options))
		return fail(err, -ECANCELED, "nothing was released");
	try(bundle ? gate_write_bundle(gate, bundle, err) : gate_release(gate, err));
	log_line("%s %s to %s, artifact %s", bundle ? "wrote" : "released", count,
		 bundle ?: gate->workspace, get_str(gate->review, "artifact"));
	if (!view->header.map)
		return 0;
	try(gate_record(gate, view, bundle, err));
	return bundle ? 0 : tell_the_rest(gate, err);
}

static int release(struct options *options, struct error *err)
{
	autoview struct ledger_view view = { .fd = -1 };
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf lines = { 0 };
	bool to_apply = !options->bundle, only_check = get_bool(options->map, "check");

	try(operands_open(options, &gate, &view, err));
	if (to_apply)
		try(place_check_workspace(gate.workspace, err));
	try(gate_examine(&gate, to_apply, err));
	if (options->json)
		json_print(gate.review);
	if (!gate_refuses(&gate))
		review_list(gate.review, true, &lines);
	review_warnings(gate.review, &lines);
	review_refusals(gate.review, &lines);
	gate_say(&lines);
	if (gate_refuses(&gate)) {
		if (view.header.map && !only_check)
			try(gate_record_leaks(&gate, &view, err));
		return fail(err, -EPERM,
			    "nothing was released. To go on without a path, add ':!PATH'; without "
			    "the commits, ':!" COMMITS_PATH "'");
	}
	if (only_check)
		log_line("the hashes match, and this can be released. Artifact %s",
			 get_str(gate.review, "artifact"));
	else if (to_apply && changes_empty(&gate.changes))
		log_line("run %s has nothing to release", gate.run);
	else
		return pass(&gate, &view, options, err);
	return 0;
}

int command_release(struct options *options)
{
	struct error err;

	if (release(options, &err) == 0)
		return EXIT_DONE;
	log_line("%s", err.text);
	return EXIT_FAILED;
}
