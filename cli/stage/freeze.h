#pragma once

#include "cli/stage/store.h"

/*
 * Lists how the stage differs from its base, and keeps the contents. The tree is hostile, and a
 * jail may still be writing to it.
 */
int freeze(struct store *store, struct changes *changes, struct error *err);
