/* Whether changes can go into a workspace as it is now. */
#pragma once

#include "cli/stage/changes.h"

#define CHECK_CHANGED "it has changed here since the run began"

/*
 * Adds {path, reason} to `refusals` for each that cannot, and marks those that are there already.
 */
int check_changes(struct changes *changes, const char *workspace, json_t *refusals,
		  struct error *err);
/* Cuts a path down to the nearest folder above it that exists, and opens that. */
int open_nearest(int top, char *folder);
