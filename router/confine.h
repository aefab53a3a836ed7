#pragma once

#include "common/fail.h"

/* Leaves the router its descriptors, and the right to make new files in `ledger_dir` if not -1.
 * A service may also read those. */
int router_confine(int ledger_dir, bool as_service, struct error *err);
