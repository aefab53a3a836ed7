#include "cli/stage/copy.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/tree_copy.h"

static bool is_listed(const struct tree_copy *walk)
{
	const struct copy *copy = walk->context;

	return copy->base && !(copy->unlisted && path_within(walk->path.data, copy->unlisted));
}

static int on_bytes(struct tree_copy *walk, int from, int to, uint64_t size)
{
	struct copy *copy = walk->context;

	return is_listed(walk) ? tree_digest(from, to, size, &copy->version) ?: 1 : 0;
}

/* The base has a folder only if it has nothing in it. */
static bool has_contents(const struct base *base, const char *path)
{
	return base->count > 0 && path_within(base->items[base->count - 1].path, path);
}

static int on_made(struct tree_copy *walk, int dir, const char *name, const struct stat *original)
{
	struct copy *copy = walk->context;
	struct version version = steal_as(copy->version, (struct version){ 0 });
	struct stat made;

	if (copy->slow_ms > 0 && monotonic_ms() > copy->slow_ms) {
		log_line("copying the workspace to a stage");
		copy->slow_ms = 0;
	}
	if (!is_listed(walk) || has_contents(copy->base, walk->path.data))
		return 0;
	if (S_ISLNK(original->st_mode))
		try(tree_read(dir, name, -1, &version));
	if (fstatat(dir, name, &made, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	version.mode = version_mode(original->st_mode);
	base_add(copy->base, walk->path.data, &version, &made);
	return 0;
}

int copy_tree(struct copy *copy, int from, const char *name, int to, const char *as,
	      struct error *err)
{
	struct tree_copy walk = { on_bytes, on_made, copy, copy->bare };
	int r = tree_copy(&walk, from, name, to, as, err);

	copy->unreadable += walk.unreadable;
	return r;
}
