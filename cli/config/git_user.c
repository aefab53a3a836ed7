#include "cli/config/git_user.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "cli/base/places.h"
#include "common/git.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/jail.h"

#define INCLUDES_DEEP_MAX 5

struct reader {
	json_t *user;
	char **ignore; /* the path of the ignore rules */
	const char *git_dir, *file;
	int depth;
};

static void read_config(const struct reader *including, const char *file);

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

static void read_setting(const char *section, const char *key, const char *value, void *context)
{
	const struct reader *reader = context;
	autofree char *path = expand_home(value);

	if (strcasecmp(section, "user") == 0 && strcasecmp(key, "name") == 0)
		map_put(reader->user, "name", val_str(value));
	if (strcasecmp(section, "user") == 0 && strcasecmp(key, "email") == 0)
		map_put(reader->user, "email", val_str(value));
	/* In a repository of dotfiles, generated code could have this name any file. */
	if (strcasecmp(section, "core") == 0 && strcasecmp(key, "excludesFile") == 0 &&
	    strcasestr(basename(path), "ignore"))
		free(steal_as(*reader->ignore, xstrdup(path)));
	if (strcasecmp(key, "path") != 0 || !section_includes(reader, section))
		return;

	autofree char *folder = path_parent(reader->file);
	autofree char *included = xasprintf("%s/%s", path[0] == '/' ? "" : folder, path);
	read_config(reader, included);
}

static void read_config(const struct reader *including, const char *file)
{
	struct reader reader = { including->user, including->ignore, including->git_dir, file,
				 including->depth + 1 };
	autobuf struct buf text = { 0 };

	if (including->depth > INCLUDES_DEEP_MAX || read_file(AT_FDCWD, file, MiB, &text) < 0)
		return;
	text_decode(&text);
	git_config_each(text.data, read_setting, &reader);
}

void git_user_settings(const char *workspace, json_t *jail)
{
	autofree char *config = place_config(), *git_dir = xasprintf("%s/.git", workspace);
	autofree char *first = xasprintf("%s/git/config", config);
	autofree char *second = xasprintf("%s/.gitconfig", place_home());
	autofree char *ignore = xasprintf("%s/git/ignore", config);
	const struct reader reader = { json_object(), &ignore, git_dir };
	autobuf struct buf rules = { 0 };

	read_config(&reader, "/etc/gitconfig");
	read_config(&reader, first);
	read_config(&reader, second);
	/* In the workspace, it could have been made a link to a secret. */
	if (!path_passes_through(ignore, workspace) &&
	    read_file(AT_FDCWD, ignore, MiB, &rules) == 0)
		map_put(jail, JAIL_KEY(git_ignore), val_str(buf_str(&rules)));
	map_put(jail, JAIL_KEY(git_user), reader.user);
}
