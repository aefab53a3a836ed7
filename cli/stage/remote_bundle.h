/*
 * The stage of a run whose runner has a checkout of its own. It has no tree, but the bundle that
 * the runner returned, which is as hostile as any other.
 */
#pragma once

#include "cli/stage/store.h"

int remote_bundle_read(const struct store *store, struct changes *changes, struct error *err);
/* Takes what was released out of the bundle. */
int remote_bundle_advance(const struct store *store, const struct changes *released,
			  struct error *err);
