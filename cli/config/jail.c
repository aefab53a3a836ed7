#include "cli/config/jail.h"

#include "cli/base/places.h"
#include "cli/config/git_user.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/layer.h"
#include "proto/vendor.h"

/* The only variables that a jail inherits. Those that name a folder get it mounted. */
static const struct {
	const char *name;
	bool toolchain;
} inherited[] = {
	{ "RUSTUP_HOME", true },
	{ "JAVA_HOME", true },
	{ "GOROOT", true },
	{ "VIRTUAL_ENV" },
	{ "RUSTUP_TOOLCHAIN" },
	{ "PYENV_VERSION" },
	{ "TZ" },
	{ "GIT_AUTHOR_NAME" },
	{ "GIT_AUTHOR_EMAIL" },
	{ "GIT_COMMITTER_NAME" },
	{ "GIT_COMMITTER_EMAIL" },
};

bool jail_takes_variable(json_t *options, const char *name)
{
	FOR_EACH(variable, inherited)
		if (streq(variable->name, name))
			return true;
	FOR_ITEMS(item, json_object_get(options, "env"))
		if (streq(json_string_value(item), name))
			return true;
	return false;
}

int jail_check_options(json_t *options, struct error *err)
{
	FOR_ITEMS(item, json_object_get(options, "env")) {
		autofree char *name =
			xstrndup(json_string_value(item), strcspn(json_string_value(item), "="));

		if (!*name)
			return fail(err, -EINVAL, "--env takes NAME or NAME=VALUE");
		if (in_list(name, key_variables))
			return fail(
				err, -EPERM,
				"--env %s is a vendor's key, which never enters the jail. Leave it out",
				name);
	}
	FOR_ITEMS(item, json_object_get(options, "require")) {
		const char *name = json_string_value(item);

		if (!in_list(name, layer_names))
			return fail(err, -EINVAL,
				    "there is no layer \"%.64s\"; the nearest is \"%s\"", name,
				    nearest_in(name, layer_names));
	}
	return 0;
}

static json_t *environment_of(json_t *options, json_t *flags)
{
	json_t *env = json_object();

	FOR_EACH(variable, inherited) {
		const char *value = get_str(options, "rootfs") && variable->toolchain
					    ? NULL
					    : getenv(variable->name);

		map_put(env, variable->name, val_str(value));
		if (value && variable->toolchain)
			list_add(flags, val_printf("--toolchain=%s", value));
	}
	FOR_ITEMS(item, json_object_get(options, "env")) {
		const char *given = json_string_value(item), *equals = strchrnul(given, '=');
		autofree char *name = xstrndup(given, (size_t)(equals - given));

		map_put(env, name, val_str(*equals ? equals + 1 : getenv(name)));
	}
	return env;
}

static bool is_link_in(const char *entry, bool is_link, void *workspace)
{
	return is_link && path_within(entry, *(const char **)workspace);
}

/* Adds the real path to `paths`, and tells the runner to allow it. */
static int grant(const char *flag, const char *path, const char *workspace, json_t *paths,
		 json_t *flags, struct error *err)
{
	autofree char *real = xrealpath(path);

	if (!real)
		return fail(err, -errno, "cannot use --%s %s: %m", flag, path);
	/* Generated code may have made it a link since the user last chose it. */
	if (!path_within(real, workspace) && path_walk(path, is_link_in, (void *)&workspace))
		return fail(err, -ELOOP,
			    "--%s %s is a link from the workspace to %s. If you mean that, name it",
			    flag, path, real);
	list_add(paths, val_str(real));
	list_add(flags, val_printf("--root=%s", real));
	return 0;
}

static int add_mounts(json_t *options, const char *workspace, json_t *jail, json_t *flags,
		      struct error *err)
{
	static const char *const kinds[] = { "ro", "rw" };
	autojson json_t *rootfs = json_array();

	FOR_EACH(kind, kinds) {
		json_t *paths = json_array();

		map_put(jail, *kind, paths);
		FOR_ITEMS(path, json_object_get(options, *kind))
			try(grant(*kind, json_string_value(path), workspace, paths, flags, err));
	}
	if (get_str(options, "rootfs"))
		try(grant("rootfs", get_str(options, "rootfs"), workspace, rootfs, flags, err));
	map_put(jail, "rootfs", json_incref(json_array_get(rootfs, 0)));
	return 0;
}

/* A relative path may be meant from here or from the workspace; hiding both does no harm. */
static json_t *hidden_paths(json_t *options, const char *workspace)
{
	json_t *paths = json_array();

	FOR_ITEMS(item, json_object_get(options, "hide")) {
		const char *path = json_string_value(item);
		autofree char *inside = xasprintf("%s/%s", path[0] == '/' ? "" : workspace, path);
		autofree char *from_here = xrealpath(path), *from_workspace = xrealpath(inside);

		list_add(paths, val_str(from_here));
		if (!streq(from_here, from_workspace))
			list_add(paths, val_str(from_workspace));
	}
	return paths;
}

int jail_settings(json_t *options, const char *workspace, json_t *jail, json_t *flags,
		  struct error *err)
{
	int64_t cpu_ms = get_int(options, "cpu-time", 0);

	list_add(flags, val_printf("--root=%s", workspace));
	list_add(flags, val_printf("--home=%s", place_home()));
	list_add(flags, val_printf("--path=%s", getenv("PATH") ?: ""));
	try(add_mounts(options, workspace, jail, flags, err));
	map_put(jail, "hide", hidden_paths(options, workspace));
	map_put(jail, "env", environment_of(options, flags));
	git_user_settings(workspace, jail);
	map_put(jail, "read_only", get_bool(options, "read-only") ? json_true() : NULL);
	map_put(jail, "require", get_ref(options, "require"));
	map_put(jail, "memory", get_ref(options, "memory"));
	map_put(jail, "processes", get_ref(options, "processes"));
	map_put(jail, "cpu_seconds", cpu_ms > 0 ? val_int((cpu_ms + 999) / 1000) : NULL);
	map_put(jail, "tmp", get_ref(options, "tmp-size"));
	return 0;
}
