#pragma once

#include "cli/base/exit_code.h"
#include "cli/config/options.h"

int command_runs(struct options *options);
int command_trace(struct options *options);
int command_replay(struct options *options);
int command_report(struct options *options);
int command_verify(struct options *options);
int command_export(struct options *options);
int command_eval(struct options *options);
