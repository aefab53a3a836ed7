/*
 * What a stage's files are compared with: each file, link and empty folder as it was copied, or
 * last released. Paths start at the stage's tree.
 */
#pragma once

#include "cli/stage/tree.h"
#include "proto/stage.h"

struct known {
	char *path;
	struct version version;
	/* Of the copy. No process can set a ctime, so while these hold it need not be read. */
	uint64_t inode, ctime;
	bool seen;
};

struct base {
	struct known *items;
	size_t count, sorted;
};

#define autobase __attribute__((cleanup(base_free)))
/* `copy` may be NULL. */
void base_add(struct base *base, const char *path, const struct version *version,
	      const struct stat *copy);
/* Among those that were loaded. */
struct known *base_find(const struct base *base, const char *path);
bool known_is_untouched(const struct known *known, const struct stat *copy);
int base_load(struct base *base, int stage, struct error *err);
/* Leaves out those whose mode is 0. */
int base_save(struct base *base, int stage, struct error *err);
void base_free(struct base *base);
