/*
 * The change detector: compares a tree with a list of what was in it. A file whose inode and ctime
 * are as listed is not read, so an unchanged tree costs one stat(2) for each entry. It follows no
 * link, and passes over sockets, pipes and devices.
 */
#pragma once

#include "cli/stage/base.h"

struct entry {
	struct known *known; /* or NULL, if it is new */
	int dir;
	const char *name;
	struct stat info;
	bool empty; /* a folder with no entry that counts */
};

struct detector {
	/* Whether `path` is left out, with all that is in it. */
	bool (*skips)(struct detector *detector);
	/* For a file or a link that may have changed. */
	int (*on_file)(struct detector *detector, const struct entry *entry);
	/* For each folder, after all that is in it. It is not marked as seen. */
	int (*on_folder)(struct detector *detector, const struct entry *entry);
	/* `entry` is NULL unless it is a folder that cannot be listed. */
	int (*on_unread)(struct detector *detector, const struct entry *entry, const char *why);
	void *context;
	struct base *base; /* what it has and is not `seen` afterwards, is gone */

	struct buf path; /* of the entry in hand */
};

/* Walks `name` in `dir`, which the base knows as `as`. Stops when a function fails. */
int detect_changes(struct detector *detector, int dir, const char *name, const char *as);
