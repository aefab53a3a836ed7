/*
 * A jail's own cgroup (version 2), for eBPF programs and limits. Its warden holds a lock on it,
 * so one that nobody holds is left over and may go. No other cgroup is ever changed.
 */
#pragma once

#include "tool-runner/privsep.h"

/* The folder in which jails' cgroups can be made, or NULL. */
char *cgroup_find_parent(void);
void cgroup_sweep(const char *parent);
bool cgroup_offers_limits(const char *parent);
/* Returns the new cgroup's folder, locked. */
int cgroup_create(const char *parent);
/* Sets the limits whose controllers are there, and notes in `state` which those are. */
void cgroup_limit(int cgroup, const struct jail_limits *limits, struct jail_state *state);
