#pragma once

#include "common/value.h"

/*
 * Adds to `jail` the name, address and ignore rules in the user's own git config, following its
 * includes. Git is not asked: it would read the workspace's config too.
 */
void git_user_settings(const char *workspace, json_t *jail);
