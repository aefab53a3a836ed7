#pragma once

#include "cli/stage/gate.h"

/* For `ezaf diff --stat`: appends a line for each change, and a count for what git ignores. */
void stat_make(const struct gate *gate, struct buf *out);
