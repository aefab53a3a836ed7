/*
 * Ends the largest command when the jail is at its limit of processes or, where no cgroup does
 * that, of memory. It samples, so it is best effort.
 */
#pragma once

#include "tool-runner/init/init.h"

void watchdog_wake(struct init *init);
void watchdog_on_tick(evutil_socket_t fd, short what, void *init);
/* Whether the kernel has killed something for the cgroup's memory since the last call. */
bool watchdog_saw_oom_kill(struct init *init);
