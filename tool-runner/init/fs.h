#pragma once

#include "tool-runner/init/init.h"

/* Runs an fs.* effect, whose arguments the router has checked. Returns the body of its result. */
json_t *fs_run(struct init *init, const struct request_message *request);
