/*
 * Which of the user's git settings a jail gets. Their config holds credentials, so it stays out.
 * But without the settings that decide what git stores and what it deletes, git would store other
 * bytes in the jail than outside it, and say nothing.
 */
#include <fnmatch.h>

#include "common/git.h"

#define ANY_CASE(pattern, text) (fnmatch(pattern, text, FNM_CASEFOLD) == 0)
#define NOT_IN_THE_JAIL \
	"echo 'ezaf: this filter or merge driver is not run in the jail, since its command in " \
	"the git config of the user may hold a secret' >&2; exit 1"

/* Patterns. Both `[filter "lfs"]` and `[filter.lfs]` are headings. */
static const struct {
	const char *section, *key;
	bool is_command;
} copied[] = {
	{ "core", "autocrlf" },
	{ "core", "eol" },
	{ "core", "safecrlf" },
	{ "gc", "pruneExpire" },
	{ "i18n", "commitEncoding" },
	{ "filter[ \t.]*", "clean", true },
	{ "filter[ \t.]*", "smudge", true },
	{ "filter[ \t.]*", "process", true },
	{ "merge[ \t.]*", "driver", true },
};

/* These take no key as an argument, unlike `openssl enc -k KEY` or `sed s/KEY/x/`. */
static const char *const plain_programs[] = {
	"cat", "true", "git-annex", "git-crypt", "git-lfs", "nbstripout", NULL,
};

static bool holds_no_secret(const char *command)
{
	const char *start = command + strspn(command, "\"'");
	autofree char *program = xstrndup(start, strcspn(start, "\"' \t"));
	const char *rest = start + strlen(program);

	return !strpbrk(command, "|&;<>$`=") &&
	       (in_list(basename(program), plain_programs) ||
		streq(rest + strspn(rest, "\"' "), "-m nbstripout"));
}

static bool is_false(const char *value)
{
	static const char *const words[] = { "false", "no", "off", "0" };

	FOR_EACH(word, words)
		if (strcasecmp(value, *word) == 0)
			return true;
	return false;
}

void git_config_add(struct buf *config, const char *section, const char *key, const char *value)
{
	buf_printf(config, "[%s]\n\t%s = \"", section, key);
	for (const char *c = value; *c; c++)
		buf_printf(config, "%s%c", strchr("\"\\\n", *c) ? "\\" : "", *c == '\n' ? 'n' : *c);
	buf_puts(config, "\"\n");
}

void git_setting_for_jail(struct buf *config, const char *section, const char *key,
			  const char *value, bool applies)
{
	/* It is never taken back, so a doubt about an include makes git fail, and not skip it. */
	if (ANY_CASE("filter[ \t.]*", section) && ANY_CASE("required", key) && !is_false(value))
		git_config_add(config, section, key, "true");
	FOR_EACH(setting, copied) {
		if (!applies || !ANY_CASE(setting->section, section) ||
		    !ANY_CASE(setting->key, key))
			continue;
		if (setting->is_command && *value && !holds_no_secret(value))
			value = NOT_IN_THE_JAIL;
		/* A switch without a value is on. */
		git_config_add(config, section, key,
			       *value || setting->is_command ? value : "true");
	}
}
