#pragma once

#include "cli/base/exit_code.h"
#include "cli/config/options.h"

int command_batch(struct options *options);
int command_redteam(struct options *options);
int command_demo(struct options *options);
