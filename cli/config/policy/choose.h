/*
 * The policy for a run: a file's, a resumed run's or the default, with the budgets that flags set.
 */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* The options hold it under this name. */
#define OPTION_POLICY "chosen-policy"

/*
 * Also adds its `jail:` section to the options. `given` is what the user typed, which outranks
 * the policy, as that does the user's config.
 */
int policy_choose(json_t *options, json_t *given, struct error *err);
