/* What `ezaf` tells the user on stderr about a run, whichever command made it. */
#pragma once

#include "cli/session/session.h"

/* A session_ops.record that reports denials and leaks. */
void report_record(void *unused, json_t *record);
/*
 * Finishes the session, and reports a failure and any change to git's control files. With
 * `summary`, also what the run used, its ledger, and the hash that proves that untouched.
 * Returns `code`, unless EZAF failed (`failure_code`) or a signal ended the run.
 */
int report_end(struct session *session, bool summary, int code, int failure_code);
