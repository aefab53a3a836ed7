/* Keeps the copies of a runner's checkout: see proto/checkout.h. */
#pragma once

#include <sys/types.h>

#include "common/fail.h"

/*
 * Forks a checkout server, which keeps the copies beneath `place`, and ends after the socket that
 * this yields has closed. Both paths are real.
 */
int checkout_server_start(const char *checkout, const char *place, pid_t *pid, struct error *err);
