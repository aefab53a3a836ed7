/* A direct run, opened for `ezaf diff` or `ezaf undo`. */
#pragma once

#include "cli/stage/checkpoint/steps.h"
#include "cli/stage/gate.h"

/* The PATH operands, without the run's name. */
json_t *direct_paths(const struct stage_order *order);
/* The folder that those start from. */
char *direct_here(const struct stage_order *order);
/*
 * Gives `gate` the changes that the user is to see of `changes`, their review, and the run's
 * secrets. Yields how many of git's own files it has left out.
 */
int direct_review(const struct history *history, const struct changes *changes, struct gate *gate,
		  struct error *err);
/* Says what the run is not held to have changed, if there is any such thing. */
int direct_tell_others(const struct history *history, int64_t turn, struct error *err);
