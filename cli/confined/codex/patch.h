/* Codex's apply_patch tool, for the modes in which Codex applies a patch itself. */
#pragma once

#include "common/value.h"

/* What `patch` would do: a list of {effect, args}, with one for each file that it changes. */
json_t *patch_effects(const char *patch);
