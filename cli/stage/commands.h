#pragma once

#include "cli/base/exit_code.h"
#include "cli/config/options.h"

int command_diff(struct options *options);
int command_release(struct options *options);
