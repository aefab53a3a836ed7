#include "proto/secret_kinds.h"

#include <fnmatch.h>

#include "common/embed.h"
#include "common/text.h"
#include "proto/jail.h"

EMBED(built_in_kinds, "deploy/secret-files");

char *secret_rules_of(json_t *settings)
{
	struct jail_settings jail = jail_settings_read(settings);
	autobuf struct buf rules = { 0 };

	FOR_ITEMS(line, jail.secret_kinds)
		buf_printf(&rules, "%s\n", json_string_value(line));
	FOR_ITEMS(pattern, jail.hide_patterns)
		if (!strchr(json_string_value(pattern), '\n'))
			buf_printf(&rules, "+%s\n", json_string_value(pattern));
	FOR_ITEMS(pattern, jail.show)
		buf_printf(&rules, "!%s\n", json_string_value(pattern));
	return xstrdup(buf_str(&rules));
}

static char literal(char c)
{
	return strchr("*?[]\\", c) ? '\0' : c;
}

static struct secret_kind read_kind(char *line)
{
	struct secret_kind kind = { .when = *line == '!'   ? SECRET_NEVER
					    : *line == '+' ? SECRET_ALWAYS
							   : SECRET_UNLESS_TRACKED };
	char *condition = kind.when == SECRET_UNLESS_TRACKED ? strstr(line, " if ") : NULL;

	if (condition) {
		*condition = '\0';
		kind.mark = condition + strlen(" if ");
	}
	kind.pattern = line += kind.when != SECRET_UNLESS_TRACKED;

	size_t len = strlen(line);
	kind.only_folders = len > 0 && line[len - 1] == '/';
	if (kind.only_folders)
		line[--len] = '\0';
	kind.first = literal(*basename(line));
	kind.last = len > 0 ? literal(line[len - 1]) : '\0';
	return kind;
}

void secret_kinds_read(struct secret_kinds *kinds, const char *rules)
{
	*kinds = (struct secret_kinds){ .text = xasprintf("%s%s", built_in_kinds, rules) };

	for (char *rest = kinds->text, *line; (line = strsep(&rest, "\n"));) {
		const char *trimmed = line;
		size_t len = strlen(line);

		text_trim(&trimmed, &len);
		line += trimmed - line;
		if (len == 0 || *line == '#')
			continue;
		line[len] = '\0';
		kinds->list = xrealloc(kinds->list, (kinds->count + 1) * sizeof *kinds->list);
		kinds->list[kinds->count] = read_kind(line);
		kinds->any_always |= kinds->list[kinds->count++].when == SECRET_ALWAYS;
	}
}

void secret_kinds_deinit(struct secret_kinds *kinds)
{
	free(kinds->list);
	free(kinds->text);
}

/* What follows the first folder of `path`, or NULL. */
static const char *below(const char *path)
{
	const char *slash = path ? strchr(path, '/') : NULL;

	return slash ? slash + 1 : NULL;
}

/* A step of two stars, which fnmatch(3) lacks, stands for any number of folders. */
static bool matches_path(const char *pattern, const char *path, bool at_any_depth)
{
	const char *stars = strstr(pattern, "/**/");
	autofree char *head = stars ? xstrndup(pattern, (size_t)(stars - pattern)) : NULL;

	for (; path; path = at_any_depth ? below(path) : NULL) {
		const char *rest = path;

		if (fnmatch(head ?: pattern, path, FNM_PATHNAME | (head ? FNM_LEADING_DIR : 0)) !=
		    0)
			continue;
		for (const char *step = head; step; step = below(step))
			rest = below(rest);
		if (!head || matches_path(stars + strlen("/**/"), rest, true))
			return true;
	}
	return false;
}

static inline bool matches(const struct secret_kind *kind, const char *path, const char *name,
			   char last)
{
	/* This runs for each rule and each name in a workspace, and seldom gets further. */
	if ((kind->first && kind->first != *name) || (kind->last && kind->last != last))
		return false;
	if (!strchr(kind->pattern, '/'))
		return fnmatch(kind->pattern, name, 0) == 0;

	const char *anywhere =
		after_prefix(kind->pattern, "**/") ?: after_prefix(kind->pattern, "/**/");
	if (!anywhere && *kind->pattern == '/')
		return matches_path(kind->pattern + 1, path, false);
	return matches_path(anywhere ?: kind->pattern, path, true);
}

const struct secret_kind *secret_kinds_find(const struct secret_kinds *kinds, const char *path,
					    const struct buf *text)
{
	const struct secret_kind *found = NULL;
	const char *name = basename(path), last = *name ? name[strlen(name) - 1] : '\0';

	for (const struct secret_kind *kind = kinds->list; kind < kinds->list + kinds->count;
	     kind++)
		if (!kind->only_folders && (found || kind->when != SECRET_NEVER) &&
		    matches(kind, path, name, last) &&
		    (!text || !kind->mark ||
		     memmem(buf_str(text), text->len, kind->mark, strlen(kind->mark))))
			found = kind;
	return found;
}

const struct secret_kind *secret_kinds_find_folder(const struct secret_kinds *kinds,
						   const char *path)
{
	const struct secret_kind *found = NULL;
	const char *name = basename(path), last = *name ? name[strlen(name) - 1] : '\0';

	for (const struct secret_kind *kind = kinds->list; kind < kinds->list + kinds->count;
	     kind++)
		if ((kind->only_folders || kind->when == SECRET_ALWAYS) &&
		    matches(kind, path, name, last))
			found = kind;
	return found;
}
