#pragma once

#include <sys/types.h>

#include "tool-runner/privsep.h"

/* Forks the spawner, and returns the socket for requests. It ends when that is closed. */
int spawner_start(const struct runner_config *config, pid_t *pid, struct error *err);
