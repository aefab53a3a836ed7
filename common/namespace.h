/* The first steps in a new namespace. Each returns a negative errno on failure. */
#pragma once

#include <sys/types.h>

/* Writes the id maps of the user namespace that `pid` is in. */
int map_ids(pid_t pid, const char *uid_map, const char *gid_map);
int loopback_up(void);
