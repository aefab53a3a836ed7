/* Runs the agent in a confined child: records in from its channel, actions out. */
#pragma once

#include "cli/session/launch.h"

extern const struct agent_program driver_program;
