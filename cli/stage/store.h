/*
 * A run's stage on disk, in a private folder named by the run:
 *
 *   about      the workspace, the ledger, and where the git folders are in the tree
 *   secrets    fingerprints, from each time that the run was opened
 *   tree/      the copies that jails mount: see proto/stage.h
 *   base       see base.h. Written last, so without it there is no tree to speak of
 *   origin/    git's refs as they were copied; `refs` lists them, as last released
 *   contents/  see contents.h
 *   returned   in place of a tree: see returned.h
 *
 * When nothing is left to release, only the first two stay.
 */
#pragma once

#include "cli/stage/changes.h"
#include "proto/stage.h"

#define STORE_TREE "tree"
#define STORE_ORIGIN "origin"
#define STORE_REFS "refs"
#define STORE_CONTENTS "contents"

struct store {
	char *run, *path;
	int dir, contents; /* `dir` is locked */
	json_t *about;     /* NULL if it is new */
};

#define autostore __attribute__((cleanup(store_close)))
/* clang-format off */
#define STORE_CLOSED { .dir = -1, .contents = -1 }
/* clang-format on */

bool store_has(const char *run, const char *name);
/* Waits for the lock. */
int store_open(struct store *store, const char *run, bool create, struct error *err);
void store_close(struct store *store);
/* A small value in the stage of `run`, or NULL. */
json_t *store_get(const char *run, const char *name);
int store_put(const struct store *store, const char *name, json_t *value, struct error *err);

/* Copies the workspace, unless there is a tree already. */
int store_fill(struct store *store, const char *workspace, const char *ledger, struct error *err);
/* Removes the tree, and all that goes with it. */
int store_empty(struct store *store, struct error *err);
/* Makes what `released` has the base of later changes. */
int store_advance(struct store *store, const struct changes *released, struct error *err);
