/* A service's ledgers, in a folder for each user. A user can reach only its own. */
#pragma once

#include "router/router.h"

/* With O_CREAT in `flags`, the ledger must be new. Returns a descriptor, or a negative errno. */
int archive_open(struct router *router, const char *user, const char *run, int flags);

message_fn archive_on_ledger;
