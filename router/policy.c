#include "router/policy.h"

#include <fnmatch.h>

json_t *policy_default(void)
{
	return json_loads(
		"{\"default\": \"deny\", \"rules\": ["
		" {\"effect\": [\"model.complete\", \"shell.run\", \"fs.*\", \"user.ask\"],"
		"  \"action\": \"allow\"},"
		" {\"effect\": \"artifact.release\", \"action\": \"ask\","
		"  \"reason\": \"it needs the user's approval, and none was given\"}]}",
		0, NULL);
}

bool patterns_match(json_t *patterns, const char *name)
{
	FOR_ITEMS(pattern, patterns)
		if (patterns_match(pattern, name))
			return true;
	return json_is_string(patterns) && fnmatch(json_string_value(patterns), name, 0) == 0;
}

struct decision policy_decide(json_t *policy, const char *effect)
{
	struct decision decision = { .action = get_str(policy, "default") };

	FOR_ITEMS(rule, json_object_get(policy, "rules")) {
		if (patterns_match(json_object_get(rule, "effect"), effect)) {
			decision = (struct decision){ .action = get_str(rule, "action"),
						      .rule = rule };
			break;
		}
	}
	decision.allowed = streq(decision.action, "allow");
	return decision;
}
