/* The steps by which a process gives up authority for good. */
#pragma once

#include <linux/filter.h>

#include "common/fail.h"

/* No core dump, and no ptrace or /proc/PID/mem for other processes of this user. */
int confine_memory(struct error *err);
/* Empties every capability set, and bars gaining any by exec. */
int confine_capabilities(struct error *err);

enum fence_access {
	FENCE_LIST,   /* see names */
	FENCE_READ,   /* and read files */
	FENCE_RUN,    /* and execute them */
	FENCE_CREATE, /* only make and write files */
	FENCE_ALL,
};

/* A Landlock ruleset in the making. Where the kernel has no Landlock, `fd` is -1. */
struct fence {
	int fd, abi;
};

/* The kernel's Landlock version, or 0. */
int fence_abi(void);
/* Starts from nothing allowed. Without `tcp`, connecting and listening are fenced too. */
int fence_open(struct fence *fence, bool tcp, struct error *err);
int fence_allow_fd(struct fence *fence, int fd, enum fence_access access, struct error *err);
/* A path that is not there needs no rule. */
int fence_allow(struct fence *fence, const char *path, enum fence_access access, struct error *err);
int fence_close(struct fence *fence, struct error *err);

/* Installs a filter that filter-gen compiled. Returns what seccomp(2) does for `flags`. */
int confine_syscalls(const struct sock_fprog *filter, unsigned flags, struct error *err);

/* All of the above, for a process that needs no file and no socket but those it has. */
int confine_completely(const struct sock_fprog *filter, struct error *err);
