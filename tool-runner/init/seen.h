/*
 * The version of each file that this run last read. Whoever writes a whole file works from that,
 * and would undo what a delegate, another run or the user has done to it since.
 */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "common/value.h"

struct seen {
	json_t *versions; /* by path */
	struct buf busy;  /* the periods in which this run had a command running */
	int64_t busy_since_ns;
	size_t commands;
};

void seen_note(struct seen *seen, const char *path, const struct stat *info);
void seen_forget(struct seen *seen, const char *path);
/* Whether the run has read the file, and something other than the run has changed it since. */
bool seen_is_outdated(const struct seen *seen, const char *path, const struct stat *now);
/* The run has replaced the file. If it knew the version before, it knows this one. */
void seen_follow(struct seen *seen, const char *path, const struct stat *after);

/* A change made between these two is taken to be the command's. */
void seen_on_command_start(struct seen *seen);
void seen_on_command_end(struct seen *seen);
