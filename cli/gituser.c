#include "cli/gituser.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "cli/places.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#define INCLUDES_DEEP_MAX 5

struct reader {
	json_t *user;
	const char *git_dir;
};

static void read_config(const struct reader *reader, const char *path, int depth);

/* Without quotes, escapes, a comment, or white space at its ends. */
static char *unquote(const char *text)
{
	autobuf struct buf value = { 0 };

	for (bool quoted = false; *text && (quoted || !strchr("#;", *text)); text++) {
		if (*text == '"') {
			quoted = !quoted;
			continue;
		}
		text += *text == '\\' && text[1];
		buf_add(&value, text, 1);
	}
	text = buf_str(&value);
	text_trim(&text, &value.len);
	return xstrndup(text, value.len);
}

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

static void read_setting(const struct reader *reader, const char *file, const char *section,
			 const char *line, int depth)
{
	autofree char *key = xstrndup(line, strcspn(line, " \t="));
	autofree char *value = unquote(strchr(line, '=') + 1), *path = expand_home(value);

	if (strcasecmp(section, "user") == 0 && strcasecmp(key, "name") == 0)
		map_put(reader->user, "name", val_str(value));
	if (strcasecmp(section, "user") == 0 && strcasecmp(key, "email") == 0)
		map_put(reader->user, "email", val_str(value));
	/* In a repository of dotfiles, generated code could have this name any file. */
	if (strcasecmp(section, "core") == 0 && strcasecmp(key, "excludesFile") == 0 &&
	    strcasestr(basename(path), "ignore"))
		map_put(reader->user, "ignore", val_str(path));
	if (strcasecmp(key, "path") != 0 || !section_includes(reader, section))
		return;

	autofree char *folder = path_parent(file);
	autofree char *included = xasprintf("%s/%s", path[0] == '/' ? "" : folder, path);
	read_config(reader, included, depth + 1);
}

static void read_config(const struct reader *reader, const char *path, int depth)
{
	autobuf struct buf text = { 0 };
	const char *section = "";

	if (depth > INCLUDES_DEEP_MAX || read_file(AT_FDCWD, path, MiB, &text) < 0)
		return;
	text_decode(&text);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " \t");
		if (*line == '[' && strchr(line, ']')) {
			section = strsep(&line, "]") + 1;
			line += strspn(line, " \t");
		}
		if (strchr(line, '='))
			read_setting(reader, path, section, line, depth);
	}
}

void git_user_settings(const char *workspace, json_t *jail)
{
	autofree char *config = place_config(), *git_dir = xasprintf("%s/.git", workspace);
	autofree char *first = xasprintf("%s/git/config", config);
	autofree char *second = xasprintf("%s/.gitconfig", place_home());
	const struct reader reader = { map_of("ignore", val_printf("%s/git/ignore", config)),
				       git_dir };
	autobuf struct buf ignore = { 0 };

	read_config(&reader, "/etc/gitconfig", 0);
	read_config(&reader, first, 0);
	read_config(&reader, second, 0);
	/* In the workspace, it could have been made a link to a secret. */
	if (!path_passes_through(get_str(reader.user, "ignore"), workspace) &&
	    read_file(AT_FDCWD, get_str(reader.user, "ignore"), MiB, &ignore) == 0)
		map_put(jail, "git_ignore", val_str(buf_str(&ignore)));
	json_object_del(reader.user, "ignore");
	map_put(jail, "git_user", reader.user);
}
