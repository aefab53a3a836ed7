/*
 * ezaf-stage parses stages, bundles and git's files. It does one operation of proto/stage.h, and
 * can neither run a program nor open a socket. Until it is confined it has the user's authority,
 * so until then it acts only on its order, and on files that no confined process can write.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/base/signals.h"
#include "cli/ledger/runs.h"
#include "cli/stage/bundle.h"
#include "cli/stage/confine.h"
#include "cli/stage/job.h"
#include "cli/stage/operations.h"
#include "cli/stage/parent.h"
#include "cli/stage/run_paths.h"
#include "common/flags.h"
#include "common/io.h"
#include "common/process.h"
#include "proto/memfd_value.h"

#define STAGE_PROGRAM_FLAGS(F) F(TEXT, operation, "operation", "NAME", "what to do")
FLAGS(stage_program_flags, STAGE_PROGRAM_FLAGS);

static const struct {
	operation_fn *main;
	unsigned needs;
} operations[] = {
	[STAGE_FIND] = { find_main },
	[STAGE_LOCATE] = { locate_main },
	[STAGE_SWEEP] = { sweep_main, NEEDS_TO_REMOVE },
	[STAGE_FILL] = { fill_main, NEEDS_TO_COPY | NEEDS_TO_REMOVE },
	[STAGE_AWAIT] = { await_main, NEEDS_TO_REMOVE },
	[STAGE_FORK] = { fork_main, NEEDS_TO_COPY },
	[STAGE_DISCARD] = { discard_main, NEEDS_TO_REMOVE },
	[STAGE_CHECKOUT] = { checkout_main, NEEDS_TO_COPY },
	[STAGE_PATCH] = { patch_main },
	[STAGE_CLOSE] = { close_main, NEEDS_TO_REMOVE },
	[STAGE_BUNDLE] = { release_main },
	[STAGE_DIFF] = { diff_main },
	[STAGE_DESCRIBE] = { describe_main },
	[STAGE_CHECK] = { check_main },
	[STAGE_RELEASE] = { release_main, NEEDS_TO_COPY | NEEDS_TO_REMOVE },
	[STAGE_APPROVED] = { approved_main, NEEDS_TO_COPY },
	[STAGE_CHECKPOINT] = { checkpoint_main, NEEDS_TO_COPY },
	[STAGE_CHANGES] = { changes_main, NEEDS_TO_COPY },
	[STAGE_UNDO] = { undo_main, NEEDS_TO_COPY | NEEDS_TO_REMOVE },
	[STAGE_FORGET] = { forget_main },
};
_Static_assert(ARRAY_SIZE(operations) == ARRAY_SIZE(stage_operations), "one has no row");

static enum stage_operation operation_named(const char *name)
{
	FOR_EACH(operation, stage_operations)
		if (streq(operation->name, name))
			return (enum stage_operation)(operation - stage_operations);
	die("there is no operation \"%s\"", name ?: "");
}

static int make_store(const char *run, struct error *err)
{
	autofree char *place = place_stage(run);

	if (!run_id_valid(run))
		return fail(err, -EINVAL, "\"%.64s\" is no run's id", run ?: "");
	if (make_dirs(place, 0700) < 0)
		return fail(err, -errno, "cannot use the stage %s: %m. Check XDG_STATE_HOME",
			    place);
	return 0;
}

static int start_store(const char *run, const struct stage_order *paths, struct error *err)
{
	try(make_store(run, err));
	return run_paths_save(run, paths, err);
}

/* Makes the store if the operation starts one, and settles whose workspace it stands for. */
static int settle_store(enum stage_operation operation, struct stage_order *order,
			struct error *err)
{
	const char *run = order->from ?: order->run;

	if (operation == STAGE_CHECKOUT)
		return make_store(run, err);
	if (operation == STAGE_AWAIT || (operation == STAGE_FILL && !run_has_unreleased(run)))
		return start_store(run, order, err);
	if (!run || operation == STAGE_CLOSE || operation == STAGE_DISCARD)
		return 0;

	/* It lasts, since `order` may borrow from it. */
	struct run_paths paths = run_paths_read(run_paths_load(run));
	try(run_paths_adopt(run, err));
	if (order->found && !streq(stage_answer_read(order->found).workspace, paths.workspace))
		return fail(err, -EPERM, "run %s is of another workspace than was found", run);
	if (operation == STAGE_FORK && paths.workspace && !paths.checkout)
		return start_store(order->run,
				   &(struct stage_order){ .workspace = paths.workspace }, err);
	/* A resumed run's ledger may have moved. */
	if (operation == STAGE_FILL && streq(order->workspace, paths.workspace) && !paths.checkout)
		return run_paths_save(run, order, err);
	if (operation == STAGE_PATCH)
		order->workspace = paths.workspace;
	return 0;
}

/* In a process of its own, since it needs all the stores, which this one must not have. */
static void sweep(void)
{
	static const struct stage_order none;
	struct error unused;
	pid_t pid = sweep_is_due() ? fork() : -1;

	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	if (pid != 0)
		return;
	close(STAGE_SOCKET_FD);
	if (confine_stage(STAGE_SWEEP, &none, operations[STAGE_SWEEP].needs, &unused) == 0)
		sweep_main(&none, NULL, &unused);
	_exit(0);
}

static int start(enum stage_operation operation, struct stage_order *order, struct error *err)
{
	json_t *map;

	try(memfd_value_read(STAGE_ORDER_FD, &map, err));
	try(schema_check(SCHEMA_FIELDS(STAGE_ORDER), map, true, err));
	*order = stage_order_read(map);
	/* `ezaf` relies on this, when it is asked to replace that file. */
	if (order->bundle && operation != STAGE_CHECK)
		try(bundle_check_target(order->bundle, err));
	if (operation == STAGE_FIND)
		find_list_stages(order->direct);
	if (operation == STAGE_FILL)
		sweep();
	try(uses_checkpoints(operation) ? run_paths_settle_direct(operation, order, err)
					: settle_store(operation, order, err));
	scratch_prepare(order);
	return confine_stage(operation, order, operations[operation].needs, err);
}

int main(int argc, char **argv)
{
	static char speaks_as[] = "ezaf";
	struct stage_order order;
	struct error err;

	process_init();
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	json_t *answer = json_object(),
	       *flags = flags_of_program(FLAG_TABLE(STAGE_PROGRAM_FLAGS), argc, argv,
					 "Copies, compares and releases one run's changes.");
	enum stage_operation operation = operation_named(stage_program_flags_read(flags).operation);

	program_invocation_short_name = speaks_as;
	if (operation == STAGE_CHECKOUT)
		prctl(PR_SET_NAME, "ezaf-checkout");

	int r = start(operation, &order, &err);
	if (r == 0)
		r = operations[operation].main(&order, answer, &err);
	parent_finish(r < 0 ? r : check_stdout(&err), answer, &err);
}
