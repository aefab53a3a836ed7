/* Takes up a ledger where it stopped. */
#pragma once

#include "router/router.h"

/*
 * Verifies the ledger, passes its records to the agent, drops a torn tail, and gives each effect
 * that a crash left open its result. Takes `fd` over.
 */
int reopen_ledger(struct run *run, int fd, struct error *err);
