/* All that comes before a run: its workspace, ledger and jail settings, and its processes. */
#pragma once

#include "cli/session/session.h"

/* Returns the socket to the router, and fills in the body of the `open` message. */
int start_processes(struct session *session, json_t *open, struct error *err);
