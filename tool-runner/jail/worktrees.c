/*
 * A repository keeps each linked worktree's HEAD, index and reflog in worktrees/NAME, and git
 * deletes that folder once the worktree's path leads nowhere. In the jail most paths do. So such
 * folders become read-only. They stay visible, since they tell `git gc` which objects are in use.
 */
#include "tool-runner/jail/worktrees.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of folders beneath the repository's, since a submodule's name may have slashes in it. */
#define DEPTH_MAX 16

/* NULL for a link, which could lead to any folder of the jail. */
static DIR *open_folder(const char *path)
{
	struct stat info;

	return lstat(path, &info) == 0 && S_ISDIR(info.st_mode) ? unless_starved(opendir(path))
								: NULL;
}

static char *next_folder(DIR *dir, const char *path)
{
	struct stat info;

	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
		    fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(info.st_mode))
			return xasprintf("%s/%s", path, entry->d_name);
	return NULL;
}

static int guard_worktree(const struct plan *plan, const char *state, struct error *err)
{
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
	autofree char *dot_git = NULL;

	if (streq(state, plan->git_dir) || (access(state, W_OK) < 0 && errno == EROFS))
		return 0;
	try(git_query_worktree(&plan->parsers.repository, state, &dot_git, err));
	if (dot_git && access(dot_git, F_OK) == 0)
		return 0;
	if (mount(state, state, NULL, MS_BIND | MS_REC, NULL) < 0 ||
	    mount_setattr(AT_FDCWD, state, AT_RECURSIVE, &read_only, sizeof read_only) < 0)
		return fail(err, -errno, "cannot protect %s: %m", state);
	return 0;
}

static int guard_repository(const struct plan *plan, const char *repository, int depth,
			    struct error *err);

static int guard_submodules(const struct plan *plan, const char *path, int depth, struct error *err)
{
	autodir DIR *dir = depth < DEPTH_MAX ? open_folder(path) : NULL;

	for (char *next; (next = next_folder(dir, path));) {
		autofree char *inner = next, *head = xasprintf("%s/HEAD", next);

		if (access(head, F_OK) == 0)
			try(guard_repository(plan, inner, depth + 1, err));
		else
			try(guard_submodules(plan, inner, depth + 1, err));
	}
	return 0;
}

static int guard_repository(const struct plan *plan, const char *repository, int depth,
			    struct error *err)
{
	autofree char *worktrees = xasprintf("%s/worktrees", repository);
	autofree char *modules = xasprintf("%s/modules", repository);
	autodir DIR *dir = open_folder(worktrees);

	for (char *next; (next = next_folder(dir, worktrees));) {
		autofree char *state = next;

		try(guard_worktree(plan, state, err));
	}
	return guard_submodules(plan, modules, depth, err);
}

int worktrees_guard(const struct plan *plan, struct error *err)
{
	return guard_repository(plan, plan->git_common, 0, err);
}
