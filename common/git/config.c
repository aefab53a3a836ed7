/*
 * Reads git's config, and copies it without its credentials. The runner's git parser may neither
 * run a program nor open a file, and libgit2 1.5 takes a config only by its path. Elsewhere, this
 * is read at the start or the end of every run, and that takes about 10 ms: starting git adds 1 ms,
 * and loading libgit2 adds 5.
 */
#include <ctype.h>

#include "common/git.h"

/*
 * Where the key is on a line of a config: behind white space, and the heading of any section.
 * That replaces `section`, unless it is NULL.
 */
static const char *key_on(const char *line, struct buf *section)
{
	while (*(line += strspn(line, " \t")) == '[') {
		const char *name = line + 1;

		for (bool quoted = false; *line && *line != '\n' && (quoted || *line != ']');
		     line++) {
			quoted ^= *line == '"';
			line += *line == '\\' && line[1];
		}
		if (section) {
			buf_truncate(section, 0);
			buf_add(section, name, (size_t)(line - name));
		}
		line += *line == ']';
	}
	return line;
}

static bool is_key(const char *at, const char *key)
{
	return strcspn(at, " \t=\n") == strlen(key) && strncasecmp(at, key, strlen(key)) == 0;
}

/* Reads the value behind a key as git-config(1) has it, and returns the end of its last line. */
static const char *read_value(const char *at, struct buf *value)
{
	size_t kept = 0;

	at += strcspn(at, "=\n");
	at += *at == '=';
	for (bool quoted = false; *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
		bool escaped = *at == '\\' && at[1];

		at += escaped + (escaped && after_prefix(at + 1, "\r\n"));
		if (*at == '"' && !escaped)
			quoted = !quoted;
		else if (*at != '\n' && (quoted || value->len > 0 || !isspace((uint8_t)*at)))
			buf_add(value, at, 1);
		if (quoted || !isspace((uint8_t)*at))
			kept = value->len;
	}
	buf_truncate(value, kept);
	return strchrnul(at, '\n');
}

void git_config_each(const char *config, git_setting_fn *visit, void *context)
{
	autobuf struct buf section = { 0 };

	for (const char *at = config; *at; at += *at == '\n') {
		autobuf struct buf value = { 0 };

		at = key_on(at, &section);
		autofree char *key = xstrndup(at, strcspn(at, " \t=\n"));
		bool is_setting = isalpha((uint8_t)*key);
		at = is_setting ? read_value(at, &value) : strchrnul(at, '\n');
		if (is_setting)
			visit(buf_str(&section), key, buf_str(&value), context);
	}
}

struct search {
	const char *key;
	void (*visit)(const char *value, void *context);
	void *context;
};

static void visit_if_sought(const char *section, const char *key, const char *value, void *context)
{
	const struct search *search = context;

	if (is_key(key, search->key))
		search->visit(value, search->context);
}

void git_each_setting(const char *common, const char *key,
		      void (*visit)(const char *value, void *context), void *context)
{
	autobuf struct buf config = { 0 };

	if (read_regular(common, "config", GIT_CONFIG_MAX, &config))
		git_config_each(buf_str(&config), visit_if_sought,
				&(struct search){ key, visit, context });
}

/* Drops `user:password@` from each web address in `line`. */
static void add_without_logins(struct buf *out, const char *line)
{
	for (const char *scheme; (scheme = strstr(line, "://"));) {
		const char *host = scheme + strlen("://");
		const char *at = memrchr(host, '@', strcspn(host, "/ \t\"\n"));
		bool ssh = scheme - line >= 3 && strncmp(scheme - 3, "ssh", 3) == 0;

		buf_add(out, line, (size_t)(host - line));
		line = at && !ssh ? at + 1 : host;
	}
	buf_puts(out, line);
}

bool git_config_without_secrets(const char *config, struct buf *out)
{
	static const char *const secret_keys[] = { "extraheader", "helper", "password",
						   "smtppass",    "token",  "oauthtoken" };
	size_t before = out->len;

	for (const char *at = config, *end; *at; at = end + (*end == '\n')) {
		const char *key = key_on(at, NULL);
		autobuf struct buf unused = { 0 };
		bool secret = false;

		FOR_EACH(name, secret_keys)
			secret |= is_key(key, *name);
		end = secret ? read_value(key, &unused) : strchrnul(key, '\n');

		/* Of a secret's line, only a section's heading stays. */
		autofree char *line = xstrndup(at, (size_t)((secret ? key : end) - at));
		if (secret && !strchr(line, '['))
			continue;
		add_without_logins(out, line);
		buf_puts(out, *end ? "\n" : "");
	}
	return out->len - before != strlen(config);
}
