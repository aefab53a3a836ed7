/*
 * Keeps a workspace's secret files covered for as long as a jail lives. The kernel drops a cover
 * when the host replaces the file under it, and a cover cannot be put on what is not there yet.
 * So two processes stay, outside the jail's PID namespace and cgroup:
 *
 *   finder  walks and watches a view of the jail that has no covers, and reads what may be secret.
 *           It holds no capability, and can only read
 *   hider   mounts an empty file or folder wherever the finder says, or makes a folder read-only.
 *           Its capabilities reach no further than the jail's own namespaces, and it reads no file
 *
 * Init starts no request until the finder has caught up, and exits if the finder is gone.
 */
#pragma once

#include "tool-runner/jail/plan.h"

/* Finder to hider. One with an empty path is answered, with a byte, when all before it are done. */
struct cover_request {
	char path[PATH_MAX];
	uint8_t pin; /* it is a folder that only becomes read-only: see worktrees.h */
};

/* For the jail's first process, before its root is sealed: makes what the hider will mount. */
int hider_prepare(const struct plan *plan, struct error *err);
/*
 * `jail` is a pidfd, `view` a copy of its mounts, and `init` the socket for notice.h. Returns a
 * socket for hider_await(). Both processes end with the caller.
 */
int hider_start(const struct plan *plan, int jail, int view, int init, struct error *err);
/* Waits until all that was there at the start is covered. */
int hider_await(int hider, struct error *err);
