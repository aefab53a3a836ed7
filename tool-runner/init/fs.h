#pragma once

#include "tool-runner/init/init.h"

/* Runs an fs.* effect, whose arguments the router has checked. Returns the body of its result. */
json_t *fs_run(const struct init *init, const char *effect, json_t *args);
