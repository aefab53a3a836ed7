/* Gives a run its handlers, and holds what it asks of its jails to what its user was granted. */
#pragma once

#include "router/router.h"

int bind_check_path(const struct peer *user, const char *path, struct error *err);
/* Sends each its `open`. After a failure, none has been sent one. */
int bind_handlers(struct run *run, struct error *err);
