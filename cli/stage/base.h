/*
 * What a tree's files are compared with. For a stage, that is each file, link and empty folder as
 * it was copied or last released, by its path in the stage's tree. A checkpoint is such a list too.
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
void base_sort(struct base *base);
/* Among those that were loaded or sorted. */
struct known *base_find(const struct base *base, const char *path);
bool known_is_untouched(const struct known *known, const struct stat *copy);
/* In nanoseconds. */
uint64_t ctime_of(const struct stat *info);
/* Spoils `text`. False if it is damaged. */
bool base_parse(struct base *base, struct buf *text);
/* Sorts it, and leaves out those whose mode is 0. */
void base_format(struct base *base, struct buf *text);
int base_load(struct base *base, int stage, struct error *err);
int base_save(struct base *base, int stage, struct error *err);
void base_free(struct base *base);
