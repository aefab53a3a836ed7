/* What `ezaf` tells the user on stderr about a run, whichever command made it. */
#pragma once

#include "cli/session/session.h"

/* Reports it if it is a denial or a leak. */
void report_alarm(void *unused, const struct record *record);
/* Shows nothing else. It is that of a session which names none. */
extern const struct front_end alarms_front_end;
/*
 * Finishes the session, and reports a failure and any change to git's control files. With
 * `summary`, also what the run used, its ledger, and the hash that proves that untouched.
 * Returns `code`, unless EZAF failed (`failure_code`) or a signal ended the run.
 */
int report_end(struct session *session, bool summary, int code, int failure_code);
