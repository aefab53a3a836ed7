/* Native effect mode: JSON Lines on stdin and stdout, to and from a channel with the agent role. */
#pragma once

#include "cli/session/launch.h"

extern const struct agent_program bridge_program;
