#pragma once

#include "tool-runner/jail/plan.h"

/*
 * Those keys of `paths` that git tracks, each in the nearest repository above it, as the keys of
 * a new map. An entry that is empty does not count: it may be a cover, which a run added.
 */
json_t *tracked_among(const struct plan *plan, json_t *paths);
