/* `ezaf release --branch`. */
#pragma once

#include "cli/stage/store.h"

/*
 * Turns all of `changes` into one new branch: afterwards its ref and its pack are theirs. The
 * files are committed on top of the run's HEAD. `store` is NULL if that has to be taken from here.
 */
int branch_make(struct changes *changes, const struct store *store, const char *name,
		const char *run, struct error *err);
