#include "tool-runner/init/git_settings.h"

#include "common/git.h"
#include "common/path.h"

#define HIDDEN_FILTER "ezaf-hidden"

static const struct {
	const char *section, *key, *value;
} always[] = {
	/* It would judge worktrees that it cannot see, and write to their read-only reflogs. */
	{ "gc", "worktreePruneExpire", "never" },
	{ "gc", "reflogExpire", "never" },
	{ "gc", "reflogExpireUnreachable", "never" },
	/*
	 * A cover is stored as what the index has for the file beneath it, and so is no change. In
	 * a clone that a command makes, a file of the same name is no cover.
	 */
	{ "filter \"" HIDDEN_FILTER "\"", "clean",
	  "if test -e %f && ! test -s %f && ! test -w %f; then git cat-file blob :0:%f; else cat; fi" },
	{ "filter \"" HIDDEN_FILTER "\"", "smudge", "cat" },
	{ "filter \"" HIDDEN_FILTER "\"", "required", "true" },
};

void git_settings_config(const struct init *init, const struct jail_settings *jail,
			 struct buf *config)
{
	const char *key;
	json_t *value;

	json_object_foreach(jail->git_user, key, value)
		git_config_add(config, "user", key, json_string_value(value));
	buf_puts(config, jail->git_config ?: "");
	/* A service's runner works in repositories that its users own. */
	git_config_add(config, "safe", "directory", init->config.workspace);
	FOR_EACH(setting, always)
		git_config_add(config, setting->section, setting->key, setting->value);
}

/* Appends a line for each cover in the workspace: a pattern for its path, and then `rest`. */
static void add_covers(const struct init *init, const char *rest, struct buf *rules)
{
	FOR_ITEMS(item, init->config.covered) {
		const char *path = json_string_value(item);

		if (!path_within(path, init->config.workspace))
			continue;
		/* No escape keeps white space from ending a pattern for attributes. */
		for (const char *c = path + strlen(init->config.workspace); *c; c++)
			if (strchr(" \t\r\n", *c))
				buf_puts(rules, "[[:space:]]");
			else
				buf_printf(rules, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
		buf_printf(rules, "%s\n", rest);
	}
}

/* Once a cover was committed, the user's next `commit -a` would add the secret under it. */
void git_settings_ignore(const struct init *init, const struct jail_settings *jail,
			 struct buf *ignore)
{
	buf_printf(ignore, "%s\n", jail->git_ignore ?: "");
	add_covers(init, "", ignore);
}

void git_settings_attributes(const struct init *init, const struct jail_settings *jail,
			     struct buf *attributes)
{
	buf_puts(attributes, jail->git_attributes ?: "");
	add_covers(init, " filter=" HIDDEN_FILTER, attributes);
}
