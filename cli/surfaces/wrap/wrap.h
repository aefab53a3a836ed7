/* A CLI in a jail: the user's half. ezaf-agent reads what the CLI sends. */
#pragma once

#include "cli/config/options.h"

/* Returns the exit code. */
int wrap_run(struct options *options);
