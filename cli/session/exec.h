/* One command in a jail. */
#pragma once

#include "cli/session/foreground.h"

/* Runs the operands. `pty` is as for foreground_init(). Each returns the exit code. */
int exec_run(struct options *options, json_t *pty, int64_t timeout_ms);
/* Asks again for a shell.run that never started. */
int exec_resume(struct options *options, struct ledger_view *resumes, json_t *args);
