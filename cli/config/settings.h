/* Options that come from a file: the user's config, a policy, or a run that is resumed. */
#pragma once

#include "cli/config/options.h"
#include "common/config.h"

/* Fills in from the user's config what the flags left open. Lists are joined. */
int options_add_config(json_t *options, unsigned groups, struct error *err);
/* Fills in from `settings` what `options` leave open. Another vendor's key and endpoint are left
 * out. */
void options_fill(json_t *options, json_t *settings, unsigned groups);
/* Reads `map`, a part of `config` that sets options of `groups`, into `settings`. */
int options_read(const struct config *config, json_t *map, unsigned groups, json_t *settings,
		 struct error *err);
