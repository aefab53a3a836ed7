#include "cli/confined/codex/patch.h"

/* What each heading does to the file that it names, and the arguments that the lines below give. */
enum {
	ADD,
	UPDATE,
	MOVE,
	DELETE
};
static const struct heading {
	const char *words, *effect, *before, *after;
} headings[] = {
	[ADD] = { "*** Add File:", "fs.write", NULL, "text" },
	[UPDATE] = { "*** Update File:", "fs.edit", "old", "new" },
	[MOVE] = { "*** Move to:", "fs.write", NULL, "text" },
	[DELETE] = { "*** Delete File:", "fs.remove" },
};

struct section {
	const struct heading *heading;
	json_t *path;
	struct buf before, after;
};

/* All that Unicode calls white space, as Codex trims it. */
static const char *const spaces[] = {
	" ",      "\t",     "\v",     "\f",     "\r",     "\xc2\x85", "\u00a0", "\u1680",
	"\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005",   "\u2006", "\u2007",
	"\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f",   "\u205f", "\u3000",
};

static const char *after_space(const char *text)
{
	FOR_EACH(space, spaces)
		if (after_prefix(text, *space))
			return text + strlen(*space);
	return NULL;
}

static json_t *trimmed(const char *text)
{
	while (after_space(text))
		text = after_space(text);

	const char *end = text;
	for (const char *at = text; *at;)
		at = after_space(at) ?: (end = at + 1);
	return val_bytes(text, (size_t)(end - text));
}

static void end_section(struct section *section, json_t *effects)
{
	const struct heading *heading = section->heading;

	if (heading) {
		json_t *args = map_of("path", steal(section->path));

		if (heading->before)
			map_put(args, heading->before, val_buf(&section->before));
		if (heading->after)
			map_put(args, heading->after, val_buf(&section->after));
		list_add(effects, map_of("effect", val_str(heading->effect), "args", args));
	}
	buf_free(&section->before);
	buf_free(&section->after);
	*section = (struct section){ 0 };
}

/* Codex takes a heading with space around it, so this does too, even if it may be a file's line. */
static bool begin_section(struct section *section, const char *line, json_t *effects)
{
	autojson json_t *bare = trimmed(line);

	FOR_EACH(heading, headings) {
		const char *path = after_prefix(json_string_value(bare), heading->words);

		if (!path)
			continue;
		/* A move takes the file that was to be updated away. */
		if (section->heading && heading == &headings[MOVE])
			section->heading = &headings[DELETE];
		end_section(section, effects);
		*section = (struct section){ heading, trimmed(path) };
		return true;
	}
	return false;
}

json_t *patch_effects(const char *patch)
{
	autofree char *lines = xstrdup(patch);
	struct section section = { 0 };
	json_t *effects = json_array();

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (begin_section(&section, line, effects))
			continue;
		if (*line == ' ' || *line == '-')
			buf_printf(&section.before, "%s\n", line + 1);
		if (*line == ' ' || *line == '+')
			buf_printf(&section.after, "%s\n", line + 1);
	}
	end_section(&section, effects);
	return effects;
}
