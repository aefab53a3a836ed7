/* Copies a tree, with reflinks where the file system has them. */
#pragma once

#include "cli/stage/base.h"

struct copy {
	struct base *base;    /* if not NULL, learns of all that is copied */
	const char *unlisted; /* except in this folder */
	int64_t slow_ms;      /* if not 0, the time at which to tell the user what takes so long */
	bool bare;            /* see `struct tree_copy` */
	size_t unreadable;    /* how many were left out */

	struct version version; /* of the file in hand */
};

/*
 * Copies `name` in `from` to `as` in `to`, with its modes and times, and as root its owners. Leaves
 * out sockets, pipes and devices, and does nothing if it is not there.
 */
int copy_tree(struct copy *copy, int from, const char *name, int to, const char *as,
	      struct error *err);
