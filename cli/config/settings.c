#include "cli/config/settings.h"

#include <unistd.h>

#include "cli/base/places.h"
#include "cli/config/policy/preset.h"

#define CONFIGURABLE (FOR_JAIL | FOR_MODEL | FOR_POLICY | FOR_CONNECT)

/* A relative one would lead into whichever workspace the user is in. */
static const char *const path_settings[] = { "identity",   "ro",       "rw",      "rootfs",
					     "mcp-config", "key-file", "ca-file", NULL };

static int set_one(const struct flag *flag, json_t *value, json_t *settings, struct error *err)
{
	const char *text = json_string_value(value);

	if (!text)
		return fail(err, -EINVAL, "\"%s\" takes %s", flag->name,
			    flag->kind == FLAG_LIST ? "a list of words" : "one value");

	bool is_path = in_list(flag->name, path_settings) ||
		       (streq(flag->name, "connect") && !strchr(text, ':')) ||
		       (streq(flag->name, "policy") && !preset_text(text));
	autofree char *expanded = (is_path || streq(flag->name, "hide")) && after_prefix(text, "~/")
					  ? xasprintf("%s%s", place_home(), text + 1)
					  : xstrdup(text);
	if (is_path && expanded[0] != '/')
		return fail(err, -EINVAL, "\"%s\" takes a path that starts with / or ~/",
			    flag->name);
	return flag_set(flag, expanded, settings, err);
}

static int set(const char *name, json_t *value, unsigned groups, json_t *settings,
	       struct error *err)
{
	const struct flag *flag = flag_find(option_flags, groups, name, err);
	const char *variable;
	json_t *member;

	if (!flag)
		return -EINVAL;
	if (json_is_null(value) && flag->kind == FLAG_LIST)
		return 0;
	if (streq(name, "env") && json_is_object(value)) {
		json_object_foreach(value, variable, member) {
			autojson json_t *pair =
				json_is_string(member)
					? val_printf("%s=%s", variable, json_string_value(member))
				: json_is_null(member) ? val_str(variable)
						       : NULL;
			try(set_one(flag, pair, settings, err));
		}
		return 0;
	}
	if (flag->kind != FLAG_LIST || !json_is_array(value))
		return set_one(flag, value, settings, err);
	FOR_ITEMS(item, value)
		try(set_one(flag, item, settings, err));
	return 0;
}

int options_read(const struct config *config, json_t *map, unsigned groups, json_t *settings,
		 struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(map, name, value)
		if (set(name, value, groups, settings, err) < 0)
			return config_blame(config, map, name, err);
	return 0;
}

static int read_settings(const char *path, json_t *settings, struct error *err)
{
	autoconfig struct config config = { 0 };

	if (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	try(config_load(&config, path, err));
	if (config.root && !json_is_object(config.root))
		return fail(err, -EINVAL, "%s:1: it must be lines of the form `option: value`",
			    path);
	return options_read(&config, config.root, CONFIGURABLE, settings, err);
}

/* One vendor's key must not follow the user to another vendor's endpoint, nor the reverse. */
static void drop_overruled(json_t *settings, json_t *options)
{
	static const char *const key_sources[] = { "key-file", "key-command", "key-fd" };
	const char *ours = get_str(settings, "model"), *chosen = get_str(options, "model");
	bool other_vendor = ours && chosen && strncmp(ours, chosen, strcspn(ours, "/") + 1) != 0;
	bool other_key = other_vendor;

	FOR_EACH(source, key_sources)
		other_key |= json_object_get(options, *source) != NULL;
	FOR_EACH(source, key_sources)
		if (other_key)
			json_object_del(settings, *source);
	if (other_vendor) {
		json_object_del(settings, "base-url");
		json_object_del(settings, "thinking");
		json_object_del(settings, "context-tokens");
		json_object_del(settings, "price");
	}
}

void options_fill(json_t *options, json_t *settings, unsigned groups)
{
	struct error unused;
	const char *name;
	json_t *value;

	drop_overruled(settings, options);
	json_object_foreach(settings, name, value) {
		json_t *given = json_object_get(options, name);

		if ((given && !json_is_array(value)) ||
		    !flag_find(option_flags, groups, name, &unused))
			continue;

		json_t *joined = json_copy(value);
		FOR_ITEMS(item, given)
			list_add(joined, list_has(value, item) ? NULL : json_incref(item));
		map_put(options, name, joined);
	}
}

int options_add_config(json_t *options, unsigned groups, struct error *err)
{
	autofree char *dir = place_config(), *path = xasprintf("%s/ezaf/config.yaml", dir);
	autojson json_t *settings = json_object();

	if (!(groups & CONFIGURABLE))
		return 0;
	try(read_settings(path, settings, err));
	/* Even if this command does not use it, its jail must not see it. */
	map_put(options, "configured-key-file", get_ref(settings, "key-file"));
	options_fill(options, settings, groups);
	return 0;
}
