#include "tool-runner/init/home.h"

#include "common/path.h"
#include "tool-runner/init/files.h"

static void add_escaped(struct buf *out, const char *text, const char *special)
{
	for (; *text; text++)
		buf_printf(out, "%s%c", strchr(special, *text) ? "\\" : "",
			   *text == '\n' ? ' ' : *text);
}

/* A run works without these, so a failure does not end it. */
static void put(const struct init *init, const char *name, const struct buf *text)
{
	autofree char *path = xasprintf("%s/%s", init->config.home, name);
	struct error unused;

	if (text->len > 0)
		file_replace(path, text->data, text->len, &unused);
}

/* Git's are global settings, so that the repository's own still win. */
void home_write(const struct init *init, const struct jail_settings *jail)
{
	autobuf struct buf config = { 0 }, ignore = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach(jail->git_user, key, value) {
		buf_printf(&config, "[user]\n\t%s = \"", key);
		add_escaped(&config, json_string_value(value), "\"\\");
		buf_puts(&config, "\"\n");
	}
	/* A service's runner works in repositories that its users own. */
	buf_puts(&config, "[safe]\n\tdirectory = \"");
	add_escaped(&config, init->config.workspace, "\"\\");
	buf_puts(&config, "\"\n");
	buf_puts(&ignore, jail->git_ignore ?: "");
	/* Once a cover was committed, the user's next `commit -a` would add the secret under it. */
	FOR_ITEMS(covered, init->config.covered) {
		if (path_within(json_string_value(covered), init->config.workspace)) {
			buf_puts(&ignore, "\n");
			add_escaped(&ignore,
				    json_string_value(covered) + strlen(init->config.workspace),
				    "*?[\\ ");
		}
	}
	json_object_foreach(jail->files, key, value) {
		autobuf struct buf text = { 0 };

		buf_puts(&text, json_string_value(value));
		put(init, key, &text);
	}
	put(init, ".gitconfig", &config);
	put(init, ".config/git/ignore", &ignore);
}
