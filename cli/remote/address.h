/* Where a router listens: HOST:PORT, a socket's path, or a folder with router.sock in it. */
#pragma once

#include "common/fail.h"

/* Each returns a socket. */
int address_dial(const char *address, struct error *err);
/* For a path, also keeps a lock beside it, so that a stale socket can be told from one in use. */
int address_listen(const char *address, struct error *err);
