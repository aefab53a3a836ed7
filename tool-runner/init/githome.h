#pragma once

#include "tool-runner/init/init.h"

/* Gives the jail's HOME the user's git name and ignore rules, from the `jail` of an `open`. */
void git_home_write(const struct init *init, json_t *jail);
