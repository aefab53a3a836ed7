/* Keeps the copies of a runner's checkout: see proto/checkout.h. */
#pragma once

#include "common/fail.h"

/* Yields its socket, and ends after that has closed. The copies go in `place`. Both are real. */
int checkout_server_start(const char *checkout, const char *place, pid_t *pid, struct error *err);
