/* What `--help` prints. */
#pragma once

#include "cli/commands/command.h"

void help_overview(struct buf *out);
void help_command(const struct command *command, struct buf *out);
