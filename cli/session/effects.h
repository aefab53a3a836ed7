/* Effects as JSON Lines: the user's half. ezaf-agent reads the lines. */
#pragma once

#include "cli/session/session.h"

/* Goes on from `resumes`, unless that is NULL. Returns the exit code. */
int effects_run(struct options *options, struct ledger_view *resumes);
