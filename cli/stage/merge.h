/* Three-way merges of a run's changes with what the user has edited meanwhile. */
#pragma once

#include "cli/stage/changes.h"

/*
 * Tries each path in `refusals`, which check_changes() made. Where it can, it rewrites the change
 * as one from the user's file to the merged one, and moves the path from `refusals` to `merged`.
 */
void merge_changes(struct changes *changes, const char *workspace, json_t *refusals,
		   json_t *merged);
