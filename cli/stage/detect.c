#include "cli/stage/detect.h"

#include <fcntl.h>
#include <limits.h>

#define UNREADABLE "it cannot be read"

static int visit(struct detector *detector, int dir, const char *name, int depth);

static int visit_file(struct detector *detector, struct entry *entry)
{
	entry->known = base_find(detector->base, detector->path.data);
	if (entry->known)
		entry->known->seen = true;
	if (entry->known && known_is_untouched(entry->known, &entry->info))
		return 0;
	return detector->on_file(detector, entry);
}

static int visit_folder(struct detector *detector, struct entry *entry, int depth)
{
	autodir DIR *list = unless_starved(tree_list(entry->dir, entry->name));
	size_t len = detector->path.len;
	int entries = 0;

	for (const char *name; (errno = 0, name = tree_next(list));
	     buf_truncate(&detector->path, len)) {
		buf_puts(&detector->path, len > 0 ? "/" : "");
		buf_puts(&detector->path, name);
		entries |= try(visit(detector, dirfd(list), name, depth + 1));
	}

	bool listed = list && errno == 0;
	entry->known = base_find(detector->base, buf_str(&detector->path));
	entry->empty = entries == 0;
	return listed ? detector->on_folder(detector, entry)
		      : detector->on_unread(detector, entry, UNREADABLE);
}

/* Yields whether it counts as an entry of its folder. */
static int visit(struct detector *detector, int dir, const char *name, int depth)
{
	struct entry entry = { .dir = dir, .name = name };

	if (detector->skips(detector))
		return false;
	if (detector->path.len >= PATH_MAX || depth > TREE_DEPTH_MAX)
		try(detector->on_unread(detector, NULL, "it lies too deep"));
	else if (fstatat(dir, name, &entry.info, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? false : detector->on_unread(detector, NULL, UNREADABLE) ?: true;
	else if (S_ISREG(entry.info.st_mode) || S_ISLNK(entry.info.st_mode))
		try(visit_file(detector, &entry));
	else if (S_ISDIR(entry.info.st_mode))
		try(visit_folder(detector, &entry, depth));
	else
		return false;
	return true;
}

int detect_changes(struct detector *detector, int dir, const char *name, const char *as)
{
	buf_puts(&detector->path, as);

	int r = visit(detector, dir, name, 0);
	buf_free(&detector->path);
	return MIN(r, 0);
}
