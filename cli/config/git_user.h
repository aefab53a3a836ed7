#pragma once

#include "common/value.h"

/*
 * Adds to `jail` the name, address and ignore rules in the user's own git config, following its
 * includes. Asking git would slow each start by a tenth, and libgit2 by half.
 */
void git_user_settings(const char *workspace, json_t *jail);
