/* MCP servers that are configured outside the policy, in the form that other programs use. */
#pragma once

#include "cli/config/options.h"
#include "common/fail.h"
#include "common/value.h"

/*
 * Adds one to the policy that `options` hold. `entry` has `command`, and perhaps `args`, `env` and
 * `cwd`. Its tools are allowed if the user has chosen no policy. -ENOTSUP is one that cannot be
 * served and is left out.
 */
int servers_add(struct options *options, const char *name, json_t *entry, struct error *err);
/* Adds those of each --mcp-config file. */
int servers_configure(struct options *options, struct error *err);
