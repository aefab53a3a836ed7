/* The protocol server of a wrapped run. Its context is its settings, whose `serves` lists its
 * protocols. */
#pragma once

#include "cli/session/launch.h"

/* The outcome that it yields once the CLI can call. */
#define OUTCOME_READY "ready"

extern const struct agent_program wrap_program;
