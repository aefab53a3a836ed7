/* What `--help` prints. deploy/manual makes the man pages of the same words. */
#pragma once

#include "cli/commands/command.h"

#define HELP_PURPOSE \
	"EZAF runs coding agents so that generated code cannot reach the model's key or a network."
#define HELP_CONFIG \
	"Options for the model, the policy and the jail can also be set in " \
	"~/.config/ezaf/config.yaml."

extern const char *const help_groups[GROUP_COUNT];

/*
 * Takes the next part off a command's details, or yields NULL. A line that starts with
 * a space is a part, to be shown as it is. So is a run of other lines, to be filled.
 */
char *help_next_part(const char **text);

void help_overview(struct buf *out);
void help_command(const struct command *command, struct buf *out);
