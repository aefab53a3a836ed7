#pragma once

#include "common/value.h"

/*
 * The `name` and `email` in the user's own git config, following its includes. Git is not asked:
 * it would read the workspace's config too, and nothing from there runs outside a jail.
 */
json_t *git_user(const char *workspace);
