/* What `resume`, `approve`, `fork` and `run --continue` share. */
#pragma once

#include "cli/config/options.h"
#include "cli/ledger/ledger_view.h"

/*
 * Finds the run, takes its name off the operands, and fills in the options as it had them. Without
 * a name it is the latest in this workspace; with `waiting`, the latest that waits for the user.
 */
int resume_recall_options(struct options *options, bool waiting, struct error *err);
/* Goes on with a run that is open for writing. Returns the exit code. */
int resume_run(struct ledger_view *view, struct options *options);

/* The same for the run that resume_recall_options() found. */
int resume_recalled(struct options *options);
