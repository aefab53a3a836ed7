/* Takes up a ledger where it stopped. */
#pragma once

#include "router/router.h"

/* It has not failed, and run_start_if_ready() will be called to go on. */
#define REOPEN_UNDER_WAY 1

/*
 * Verifies the ledger, passes its records to the agent, drops a torn tail, and gives each effect
 * that a crash left open its result. Takes `fd` over.
 */
int reopen_ledger(struct run *run, int fd, struct error *err);
int reopen_more(struct run *run, struct error *err);
void reopen_free(struct recall *recall);
