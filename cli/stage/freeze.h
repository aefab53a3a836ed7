#pragma once

#include "cli/stage/store.h"

/*
 * Lists how the stage differs from its base, and keeps the contents. The tree is hostile, and a
 * jail may still be writing to it. The old contents come from `workspace`.
 */
int freeze(struct store *store, const char *workspace, struct changes *changes, struct error *err);
