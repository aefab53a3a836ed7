#include "cli/config/git_user.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "cli/base/places.h"
#include "common/git.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/jail.h"

/* As in git. */
#define INCLUDES_DEEP_MAX 10

struct found {
	json_t *user;
	char *ignore, *attributes; /* the paths of those files */
	struct buf config;
};

struct reader {
	struct found *found;
	const char *git_dir, *file;
	int depth;
	bool applies; /* each include on the way here has a condition that is known to hold */
};

static void read_config(struct reader reader, const char *file);

static char *expand_home(const char *path)
{
	return after_prefix(path, "~/") ? xasprintf("%s%s", place_home(), path + 1) : xstrdup(path);
}

static bool section_includes(const struct reader *reader, const char *section)
{
	const char *condition = strstr(section, "\"gitdir");

	if (strncasecmp(section, "includeIf", strlen("includeIf")) != 0 || !condition)
		return strcasecmp(section, "include") == 0;

	const char *start = condition + strcspn(condition, ":");
	autofree char *given =
		xstrndup(start + (*start == ':'), strcspn(start + (*start == ':'), "\""));
	autofree char *path = expand_home(given);
	autofree char *pattern = xasprintf("%s%s%s", path[0] == '/' ? "" : "*/", path,
					   streq(strrchr(path, '/'), "/") ? "*" : "");
	return fnmatch(pattern, reader->git_dir,
		       after_prefix(condition, "\"gitdir/i") ? FNM_CASEFOLD : 0) == 0;
}

static void take_setting(struct found *found, const char *section, const char *key,
			 const char *value)
{
	bool user = strcasecmp(section, "user") == 0, core = strcasecmp(section, "core") == 0;

	if (user && strcasecmp(key, "name") == 0)
		map_put(found->user, "name", val_str(value));
	if (user && strcasecmp(key, "email") == 0)
		map_put(found->user, "email", val_str(value));
	/* In a repository of dotfiles, generated code could have these name any file. */
	if (core && strcasecmp(key, "excludesFile") == 0 && strcasestr(basename(value), "ignore"))
		free(steal_as(found->ignore, expand_home(value)));
	if (core && strcasecmp(key, "attributesFile") == 0 && strcasestr(basename(value), "attr"))
		free(steal_as(found->attributes, expand_home(value)));
}

static void read_setting(const char *section, const char *key, const char *value, void *context)
{
	struct reader reader = *(const struct reader *)context;

	git_setting_for_jail(&reader.found->config, section, key, value, reader.applies);
	if (reader.applies)
		take_setting(reader.found, section, key, value);
	if (strcasecmp(key, "path") != 0 || strncasecmp(section, "include", strlen("include")) != 0)
		return;

	autofree char *path = expand_home(value), *folder = path_parent(reader.file);
	autofree char *included = xasprintf("%s/%s", path[0] == '/' ? "" : folder, path);
	reader.applies &= section_includes(&reader, section);
	read_config(reader, included);
}

static void read_config(struct reader reader, const char *file)
{
	autobuf struct buf text = { 0 };

	reader.file = file;
	if (reader.depth++ > INCLUDES_DEEP_MAX ||
	    read_file(AT_FDCWD, file, GIT_CONFIG_MAX, &text) < 0)
		return;
	text_decode(&text);
	git_config_each(text.data, read_setting, &reader);
}

static json_t *read_rules(const char *path, const char *workspace, struct buf *rules)
{
	/* In the workspace, it could have been made a link to a secret. */
	if (!path_passes_through(path, workspace) && read_file(AT_FDCWD, path, MiB, rules) == 0)
		buf_puts(rules, "\n");
	return rules->len > 0 ? val_str(buf_str(rules)) : NULL;
}

void git_user_settings(const char *workspace, json_t *jail)
{
	autofree char *config = place_config(), *git_dir = xasprintf("%s/.git", workspace);
	autofree char *first = xasprintf("%s/git/config", config);
	autofree char *second = xasprintf("%s/.gitconfig", place_home());
	struct found found = { json_object(), xasprintf("%s/git/ignore", config),
			       xasprintf("%s/git/attributes", config) };
	const struct reader reader = { &found, git_dir, .applies = true };
	autobuf struct buf ignore = { 0 }, attributes = { 0 };
	const char *global = getenv("GIT_CONFIG_GLOBAL");

	read_config(reader, getenv("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig");
	read_config(reader, global ?: first);
	read_config(reader, global ? "" : second);
	json_decref(read_rules("/etc/gitattributes", workspace, &attributes));
	map_put(jail, JAIL_KEY(git_attributes),
		read_rules(found.attributes, workspace, &attributes));
	map_put(jail, JAIL_KEY(git_ignore), read_rules(found.ignore, workspace, &ignore));
	map_put(jail, JAIL_KEY(git_config), found.config.len > 0 ? val_buf(&found.config) : NULL);
	map_put(jail, JAIL_KEY(git_user), found.user);
	buf_free(&found.config);
	free(found.ignore);
	free(found.attributes);
}
