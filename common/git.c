#include "common/git.h"

#include <ctype.h>
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/fail.h"
#include "common/io.h"
#include "common/path.h"

#define CONFIG_MAX MiB
#define TABLE_MAX (256 * MiB)

bool read_regular(const char *dir, const char *name, size_t max, struct buf *out)
{
	autofree char *path = xasprintf("%s/%s", dir, name);
	struct stat info;

	if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
		return false;

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		die_if_starved();
	return fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
	       read_all(fd, max, out) == 0;
}

/* What follows `label` on its line of a small file. */
static char *read_labelled(const char *dir, const char *name, const char *label)
{
	autobuf struct buf text = { 0 };
	const char *found =
		read_regular(dir, name, CONFIG_MAX, &text) ? strstr(buf_str(&text), label) : NULL;

	if (!found)
		return NULL;
	found += strlen(label);
	return xstrndup(found, strcspn(found, "\r\n"));
}

/* The real path of what that names, relative to `dir`. */
static char *read_pointer(const char *dir, const char *name, const char *label)
{
	autofree char *given = read_labelled(dir, name, label);
	autofree char *path = given ? xasprintf("%s/%s", given[0] == '/' ? "" : dir, given) : NULL;

	return path ? xrealpath(path) : NULL;
}

/* The common folder of a repository that `dir` shows to be the workspace's. */
static char *find_common(const char *workspace, const char *dot_git, const char *dir)
{
	autofree char *worktree_of = read_pointer(dir, "gitdir", "");
	autofree char *submodule_of = read_pointer(dir, "config", "worktree = ");
	autofree char *common = path_parent(dir);
	char *last = strrchr(common, '/');

	if (streq(submodule_of, workspace))
		return xstrdup(dir);
	/*
	 * Where a worktree's folder lies says more than its commondir file, which a jail can write.
	 */
	if (!streq(worktree_of, dot_git) || !streq(last, "/worktrees") || last == common)
		return NULL;
	*last = '\0';
	return steal(common);
}

void git_locate(const char *workspace, char **git_dir, char **common)
{
	autofree char *dot_git = xasprintf("%s/.git", workspace), *dir = NULL;
	struct stat info;

	*git_dir = *common = NULL;
	if (lstat(dot_git, &info) < 0)
		return;
	dir = S_ISREG(info.st_mode) ? read_pointer(workspace, ".git", "gitdir: ")
				    : xrealpath(dot_git);
	if (!dir || streq(dir, workspace))
		return;
	*common = path_within(dir, workspace) ? xstrdup(dir) : find_common(workspace, dot_git, dir);
	if (*common)
		*git_dir = steal(dir);
}

static char *commit_at(const char *text)
{
	size_t len = text ? strspn(text, "0123456789abcdef") : 0;

	return len == 40 || len == 64 ? xstrndup(text, len) : NULL;
}

char *git_head_commit(const char *git_dir, const char *common)
{
	autofree char *head = read_labelled(git_dir, "HEAD", "");
	const char *ref = after_prefix(head, "ref: ");
	autobuf struct buf packed = { 0 };

	if (!ref)
		return commit_at(head);

	autofree char *loose = read_labelled(common, ref, ""), *needle = xasprintf(" %s\n", ref);
	if (loose || !read_regular(common, "packed-refs", TABLE_MAX, &packed))
		return commit_at(loose);

	const char *line = strstr(buf_str(&packed), needle);
	while (line && line > packed.data && line[-1] != '\n')
		line--;
	return commit_at(line);
}

struct index_reader {
	const uint8_t *at, *end;
	uint32_t version;
	size_t hash_size;
	struct buf path;
	uint32_t size; /* big-endian */
};

/* gitformat-index(5). Version 4 gives each path as a change to the one before. */
static bool read_index_entry(struct index_reader *reader)
{
	enum {
		STAT_SIZE = 40,
		FLAGS_SIZE = 2,
		EXTENDED = 0x40
	};
	const uint8_t *start = reader->at, *at = start + STAT_SIZE + reader->hash_size;
	size_t strip = reader->path.len;

	if ((size_t)(reader->end - start) < STAT_SIZE + reader->hash_size + 2 * FLAGS_SIZE)
		return false;
	memcpy(&reader->size, start + STAT_SIZE - sizeof reader->size, sizeof reader->size);
	at += *at & EXTENDED ? 2 * FLAGS_SIZE : FLAGS_SIZE;
	if (reader->version == 4) {
		for (strip = 0; at < reader->end && *at & 0x80 && strip < PATH_MAX; at++)
			strip = (strip + (*at & 0x7f) + 1) << 7;
		if (at == reader->end || (strip += *at++) > reader->path.len)
			return false;
	}

	const uint8_t *nul = memchr(at, 0, (size_t)(reader->end - at));
	if (!nul)
		return false;
	buf_truncate(&reader->path, reader->path.len - strip);
	buf_add(&reader->path, at, (size_t)(nul - at));
	size_t size =
		reader->version == 4 ? (size_t)(nul + 1 - start) : (size_t)(nul - start + 8) & ~7ul;
	reader->at += MIN(size, (size_t)(reader->end - start));
	return reader->path.len < PATH_MAX;
}

bool git_each_tracked(const char *git_dir, const char *common,
		      void (*visit)(const char *path, uint32_t size, void *context), void *context)
{
	autofree char *format = read_labelled(common, "config", "objectformat = ");
	autobuf struct buf index = { 0 };
	uint32_t header[3];

	if (!read_regular(git_dir, "index", TABLE_MAX, &index))
		return errno == ENOENT;
	if (index.len < sizeof header || !after_prefix(index.data, "DIRC"))
		return false;
	memcpy(header, index.data, sizeof header);

	struct index_reader reader = { (uint8_t *)index.data + sizeof header,
				       (uint8_t *)index.data + index.len, be32toh(header[1]),
				       streq(format, "sha256") ? 32 : 20 };
	uint32_t left = be32toh(header[2]);
	for (; left > 0 && read_index_entry(&reader); left--)
		visit(buf_str(&reader.path), be32toh(reader.size), context);
	buf_free(&reader.path);
	return left == 0;
}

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

	if (read_regular(common, "config", CONFIG_MAX, &config))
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
