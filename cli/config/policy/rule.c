#include "cli/config/policy/rule.h"

#include <fnmatch.h>

#include "cli/base/places.h"
#include "common/flags.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/policy.h"
#include "proto/url.h"

#define KEYS_MAX 24

json_t *words_read(const struct config *config, json_t *map, const char *key, struct error *err)
{
	json_t *value = json_object_get(map, key);
	autojson json_t *words =
		json_is_array(value) ? json_copy(value) : list_of(json_incref(value));
	bool sound = json_array_size(words) > 0;

	FOR_ITEMS(word, words)
		sound &= json_string_length(word) > 0;
	if (sound)
		return steal(words);
	error_set(err, "\"%s\" takes a word, or a list of words", key);
	config_blame(config, map, key, err);
	return NULL;
}

int effects_check(const char *pattern, struct error *err)
{
	struct nearest nearest = { .typed = pattern };

	for (const struct effect_type *type = effect_types; type->name; type++) {
		if (fnmatch(pattern, type->name, 0) == 0)
			return 0;
		nearest_offer(&nearest, type->name);
	}
	return fail(err, -EINVAL, "there is no effect \"%.64s\"; the nearest is \"%s\"", pattern,
		    nearest.word);
}

static json_t *tidy_effect(const char *pattern, struct error *err)
{
	return effects_check(pattern, err) < 0 ? NULL : val_str(pattern);
}

static json_t *tidy_host(const char *pattern, struct error *err)
{
	autofree char *base = xstrndup(pattern, strcspn(pattern, "/"));
	char host[URL_HOST_MAX];

	if (strpbrk(pattern, "*?") ? !strpbrk(pattern, "/:@ ")
				   : strchr(pattern, '/') && address_within(base, pattern))
		return val_bytes(pattern, strlen(pattern) - (pattern[strlen(pattern) - 1] == '.'));
	if (url_host(pattern, strlen(pattern), host, err) == 0)
		return val_str(host);
	error_set(
		err,
		"\"%.64s\" is not a host. Give a name, an address or a range, without a scheme or "
		"a path; a port goes under \"port\"",
		pattern);
	return NULL;
}

static json_t *tidy_port(const char *pattern, struct error *err)
{
	uint64_t port;

	if (parse_uint(pattern, UINT16_MAX, &port))
		return val_printf("%u", (unsigned)port);
	error_set(err, "\"%.64s\" is not a port", pattern);
	return NULL;
}

static json_t *tidy_path(const char *pattern, struct error *err)
{
	autofree char *closed = xasprintf("/%s/", pattern), *tidy = path_tidy(closed);

	if (strstr(closed, "/../")) {
		error_set(
			err,
			"\"%.64s\" has a `..`, which no request has when it is matched. Give the whole path",
			pattern);
		return NULL;
	}
	return val_str(pattern[0] == '/' ? tidy : tidy[1] ? tidy + 1 : "*");
}

static json_t *tidy_method(const char *pattern, struct error *err)
{
	static const char *const methods[] = { "GET",   "HEAD",   "POST",    "PUT",
					       "PATCH", "DELETE", "OPTIONS", NULL };

	for (const char *const *method = methods; *method; method++)
		if (fnmatch(pattern, *method, FNM_CASEFOLD) == 0)
			return val_str(pattern);
	error_set(err, "there is no method \"%.64s\"; the nearest is \"%s\"", pattern,
		  nearest_in(pattern, methods));
	return NULL;
}

static json_t *tidy(const char *facet, const char *pattern, struct error *err)
{
	static const struct {
		const char *facet;
		json_t *(*tidy)(const char *pattern, struct error *err);
	} tidiers[] = { { "effect", tidy_effect },
			{ "host", tidy_host },
			{ "port", tidy_port },
			{ "path", tidy_path },
			{ "method", tidy_method } };

	if (strstr(pattern, "\xc2\xa0")) {
		error_set(err, "\"%.64s\" has a no-break space in it; type a plain one", pattern);
		return NULL;
	}
	if (!streq(facet, "command") && strstr(pattern, ", ")) {
		error_set(err, "\"%.64s\" is one pattern. For several, put them in [brackets]",
			  pattern);
		return NULL;
	}
	FOR_EACH(tidier, tidiers)
		if (streq(tidier->facet, facet))
			return tidier->tidy(pattern, err);
	return val_str(pattern);
}

int pattern_read(const struct config *config, json_t *map, const char *const *others,
		 json_t *pattern, struct error *err)
{
	const char *keys[KEYS_MAX] = { 0 }, **key = keys;

	for (const struct facet *facet = facets; facet->name; facet++)
		*key++ = facet->name;
	while (*others)
		*key++ = *others++;
	try(config_check_keys(config, map, keys, err));

	for (const struct facet *facet = facets; facet->name; facet++) {
		if (!json_object_get(map, facet->name))
			continue;

		autojson json_t *words = words_read(config, map, facet->name, err);
		if (!words)
			return -EINVAL;
		FOR_ITEMS(word, words)
			if (json_array_set_new(words, word_at,
					       tidy(facet->name, json_string_value(word), err)) < 0)
				return config_blame(config, map, facet->name, err);
		/* A request may spell the home either way. */
		FOR_ITEMS(word, streq(facet->name, "path") ? words : NULL)
			if (after_prefix(json_string_value(word), "~/"))
				list_add(words, val_printf("%s%s", place_home(),
							   json_string_value(word) + 1));
		map_put(pattern, facet->name, steal(words));
	}
	return 0;
}

/* The first facet of `rule` that `effect` lacks, or NULL. */
static const char *facet_lacking(json_t *rule, const char *effect)
{
	for (const struct facet *facet = facets; facet->name; facet++)
		if (json_object_get(rule, facet->name) && !facet_applies(facet, effect))
			return facet->name;
	return NULL;
}

static int check_can_match(const struct config *config, json_t *map, json_t *rule,
			   const char *effects, struct error *err)
{
	const char *lacking = NULL;

	for (const struct effect_type *type = effect_types; type->name; type++)
		if (fnmatch(effects, type->name, 0) == 0 &&
		    !(lacking = facet_lacking(rule, type->name)))
			return 0;
	if (streq(effects, "*"))
		return config_fail(
			config, map, lacking, err,
			"no effect has all of this rule's keys, so it could never match. "
			"Split it in two");
	return config_fail(config, map, lacking, err,
			   "%s has no \"%s\", so this rule could never match it", effects, lacking);
}

int pattern_check_can_match(const struct config *config, json_t *map, json_t *rule,
			    struct error *err)
{
	if (!json_object_get(rule, "effect"))
		try(check_can_match(config, map, rule, "*", err));
	FOR_ITEMS(effects, json_object_get(rule, "effect"))
		try(check_can_match(config, map, rule, json_string_value(effects), err));
	return 0;
}

static const struct field *field_named(const struct effect_type *type, const char *name)
{
	for (const struct field *field = type->args; field->name; field++)
		if (streq(field->name, name))
			return field;
	return NULL;
}

/* A file's scalars are all text, so each takes the type of the argument that it sets. */
static int read_set(const struct config *config, json_t *map, json_t *rule, struct error *err)
{
	json_t *effects = json_object_get(rule, "effect"), *given = json_object_get(map, "set"),
	       *value;
	const struct effect_type *type =
		effect_type_find(json_string_value(json_array_get(effects, 0)));
	json_t *set = json_object();
	const char *name;

	map_put(rule, "set", set);
	if (!type || json_array_size(effects) > 1 || json_object_size(given) == 0)
		return config_fail(
			config, map, "action", err,
			"a rewrite needs one effect, and the new arguments under \"set\", "
			"as in: set: {command: \"nice {command}\"}");
	json_object_foreach(given, name, value) {
		const struct field *field = field_named(type, name);
		bool typed = field && (field_is_count(field) || field->kind == FIELD_BOOL);
		struct flag flag = { name, typed && field->kind == FIELD_BOOL ? FLAG_SWITCH
									      : FLAG_COUNT };

		map_put(set, name, json_incref(value));
		if (!field)
			schema_check(type->args, set, true, err);
		if (!field ||
		    (typed && flag_set(&flag, json_string_value(value) ?: "", set, err) < 0) ||
		    schema_check(FIELDS(*field), set, false, err) < 0)
			return config_blame(config, given, name, err);
	}
	return 0;
}

int rule_parse(const struct config *config, json_t *map, json_t *rule, struct error *err)
{
	static const char *const others[] = { "action", "reason", "set", NULL };
	const char *first = json_object_iter_key(json_object_iter(map));
	const char *action = get_str(map, "action");

	try(pattern_read(config, map, others, rule, err));
	if (!action)
		return config_fail(config, map, first, err,
				   "this rule needs an \"action\": allow, deny, ask or rewrite");
	if (!in_list(action, action_names))
		return config_fail(config, map, "action", err,
				   "there is no action \"%.64s\"; the nearest is \"%s\"", action,
				   nearest_in(action, action_names));
	if (json_object_size(rule) == 0)
		return config_fail(
			config, map, first, err,
			"this rule does not say what it is about. For all, write effect: \"*\"");
	try(pattern_check_can_match(config, map, rule, err));
	if (json_object_get(map, "reason") && !get_str(map, "reason"))
		return config_fail(config, map, "reason", err, "\"reason\" takes a line of text");

	map_put(rule, "action", val_str(action));
	map_put(rule, "reason", get_ref(map, "reason"));
	map_put(rule, "line", val_int(config_line(config, map, first)));
	if (streq(action, "rewrite"))
		return read_set(config, map, rule, err);
	return json_object_get(map, "set")
		       ? config_fail(config, map, "set", err, "only a rewrite has \"set\"")
		       : 0;
}
