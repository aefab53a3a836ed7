#pragma once

#include "cli/stage/changes.h"

/*
 * Writes changes that have been checked. All that can run out of room comes first, and is undone
 * if it fails. If the machine stops midway, to apply them again finishes the work.
 */
int apply_changes(struct changes *changes, const char *workspace, struct error *err);
