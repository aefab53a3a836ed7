/* Every flag of `ezaf`, and the user's config, which can set most of them. */
#pragma once

#include "common/flags.h"

enum option_group {
	FOR_WORKSPACE = 1 << 0,
	FOR_JAIL = 1 << 1,
	FOR_LEDGER = 1 << 2,
	FOR_MODEL = 1 << 3,
	FOR_TASK = 1 << 4,
	FOR_JSON = 1 << 5,
	FOR_EXEC = 1 << 6,
	FOR_REDTEAM = 1 << 7,
};

extern const struct flag option_flags[];

/* Fills in from the user's config what the flags left open. Lists are joined. */
int options_add_config(json_t *options, unsigned groups, struct error *err);
/* The operand at `index`, or NULL. */
const char *options_operand(json_t *options, size_t index);
