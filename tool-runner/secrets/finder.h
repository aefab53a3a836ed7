/* The confined process that finds a workspace's secret files. hider.h has the design. */
#pragma once

#include "tool-runner/jail/plan.h"

/* Makes `view` its root. `init` is the socket for notice.h, and `hider` that for covers. */
void finder_main(const struct plan *plan, int view, int init, int hider) __attribute__((noreturn));
