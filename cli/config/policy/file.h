/* A policy file, read into the form that the router takes. docs/reference/policy.md has the format.
 */
#pragma once

#include "common/flags.h"

/* Ends with an empty one. Each is a key of `budget:`, and its `operand` is the router's name. */
extern const struct flag budget_keys[];
/* Ends with NULL. */
extern const char *const price_keys[];

/* `name` is a preset's, or else a path. */
int policy_load(const char *name, json_t **policy, struct error *err);
