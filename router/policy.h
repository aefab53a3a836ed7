/* Which requests may go ahead. The first rule that matches decides. */
#pragma once

#include "common/value.h"

struct decision {
	bool allowed;
	const char *action; /* as the rule says it */
	json_t *rule;       /* borrowed; NULL where the policy's default decided */
};

json_t *policy_default(void);
struct decision policy_decide(json_t *policy, const char *effect);
/* Whether `name` matches `patterns`: one shell pattern, or a list of them. */
bool patterns_match(json_t *patterns, const char *name);
