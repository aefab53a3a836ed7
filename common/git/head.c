/*
 * The commit that a run starts from. `git rev-parse` would slow each start, and a jail's root
 * file system need not have git.
 */
#include "common/git/files.h"

static char *first_line_of(const char *dir, const char *name)
{
	autoclose int fd = open_regular(dir, name);

	return read_labelled(fd, "");
}

static char *commit_at(const char *text)
{
	size_t len = text ? strspn(text, "0123456789abcdef") : 0;

	return len == 40 || len == 64 ? xstrndup(text, len) : NULL;
}

char *git_head_commit(const char *git_dir, const char *common)
{
	autofree char *head = first_line_of(git_dir, "HEAD");
	const char *ref = after_prefix(head, "ref: ");
	autobuf struct buf packed = { 0 };

	if (!ref)
		return commit_at(head);

	autofree char *loose = first_line_of(common, ref), *needle = xasprintf(" %s\n", ref);
	if (loose || !read_regular(common, "packed-refs", GIT_TABLE_MAX, &packed))
		return commit_at(loose);

	const char *line = strstr(buf_str(&packed), needle);
	while (line && line > packed.data && line[-1] != '\n')
		line--;
	return commit_at(line);
}
