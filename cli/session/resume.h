/* What `resume`, `approve`, `fork` and `run --continue` share. */
#pragma once

#include "cli/ledger/ledger_view.h"

/* The options have the ledger's path under this name. */
#define OPTION_RESUMED "resumed"

/*
 * Finds the run, takes its name off the operands, and fills in the options as it had them. Without
 * a name it is the latest in this workspace; with `waiting`, the latest that waits for the user.
 */
int resume_recall_options(json_t *options, bool waiting, struct error *err);
/* Goes on with a run that is open for writing. Returns the exit code. */
int resume_run(struct ledger_view *view, json_t *options);
