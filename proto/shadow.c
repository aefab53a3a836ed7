#include "proto/shadow.h"

#include <fnmatch.h>

#include "proto/policy.h"

/* Whether a path's pattern reaches beyond the workspace. */
static bool is_rooted(const char *pattern)
{
	return pattern[0] == '/' || pattern[0] == '~' || streq(pattern, "*");
}

/* Only a `*` can stand for all that a wildcard in `narrow` does. */
static bool word_covers(const char *wide, const char *narrow, bool is_path)
{
	if (streq(wide, narrow) || streq(wide, "*"))
		return true;
	return !strpbrk(wide, "?[\\") && (!is_path || is_rooted(wide) == is_rooted(narrow)) &&
	       fnmatch(wide, narrow, is_path ? FNM_LEADING_DIR : 0) == 0;
}

static bool covers_a_word(json_t *wide, json_t *narrow, bool is_path)
{
	FOR_ITEMS(word, narrow)
		FOR_ITEMS(pattern, wide)
			if (word_covers(json_string_value(pattern), json_string_value(word),
					is_path))
				return true;
	return false;
}

static bool covers(json_t *wide, json_t *narrow)
{
	for (const struct facet *facet = facets; facet->name; facet++) {
		json_t *patterns = json_object_get(wide, facet->name);

		if (patterns && !streq(facet->name, "effect") &&
		    !covers_a_word(patterns, json_object_get(narrow, facet->name),
				   streq(facet->name, "path")))
			return false;
	}
	for (const struct effect_type *type = effect_types; type->name; type++)
		if (rule_could_match(narrow, type->name) && !rule_could_match(wide, type->name))
			return false;
	return true;
}

json_t *rule_shadowing_last(json_t *rules)
{
	json_t *last = json_array_get(rules, json_array_size(rules) - 1);
	const char *action = rule_read(last).action;

	FOR_ITEMS(rule, streq(action, "deny") || streq(action, "ask") ? rules : NULL) {
		const char *earlier = rule_read(rule).action;

		if (!streq(earlier, action) && !streq(earlier, "deny") && covers(rule, last))
			return rule;
	}
	return NULL;
}

bool rule_singles_out_tool_use(json_t *rule)
{
	bool names_file = json_object_get(rule, "path");

	for (const struct effect_type *type = effect_types; names_file && type->name; type++)
		if (after_prefix(type->name, "fs.") && rule_could_match(rule, type->name))
			return true;
	return rule_could_match(rule, "shell.run") && !rule_could_match(rule, "model.complete");
}
