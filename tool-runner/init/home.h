/*
 * What a jail's HOME starts with: the user's name for git, what git is to ignore, and any `files`.
 */
#pragma once

#include "tool-runner/init/init.h"

void home_write(const struct init *init, const struct jail_settings *jail);
