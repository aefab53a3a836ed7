/* Bounds a workspace's store: forgets its oldest runs, and removes what nothing names any more. */
#pragma once

#include "cli/stage/checkpoint/history.h"

bool tidy_is_due(const struct history *history);
/* What the runs hold on to, beyond the workspace as it is, is brought under `limit` bytes. */
int tidy_history(struct history *history, uint64_t limit, struct error *err);
