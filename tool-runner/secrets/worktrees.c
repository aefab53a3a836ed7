#include "tool-runner/secrets/worktrees.h"

#include <sys/stat.h>

#include "common/path.h"

#define JUDGED_MAX 4096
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
	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
		    (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			return xasprintf("%s/%s", path, entry->d_name);
	return NULL;
}

/* The finder's view has no covers. */
static bool is_seen(const struct plan *plan, const char *path)
{
	autofree char *real = xrealpath(path);

	FOR_ITEMS(mask, plan->masks)
		if (real && path_within(real, json_string_value(mask)))
			return false;
	return real;
}

/* It is judged once, so that one which a command removes later can be pruned. */
static void judge(struct worktrees *worktrees, const char *folder)
{
	autofree char *pointer = xasprintf("%s/gitdir", folder);
	struct stat info;

	if (streq(folder, worktrees->plan->git_dir) || stat(pointer, &info) < 0)
		return;

	autofree char *written =
		xasprintf("%jd.%ld", (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
	if (streq(get_str(worktrees->judged, folder), written))
		return;
	map_put_latest(worktrees->judged, folder, val_str(written), JUDGED_MAX);

	autoclose int fd = open_regular(folder, "gitdir");
	autofree char *text = git_parse_pointer(fd, GIT_POINTER_TO_WORKTREE);
	autofree char *dot_git = xasprintf("%s/%s", text && *text == '/' ? "" : folder, text ?: "");
	if (!is_seen(worktrees->plan, dot_git))
		list_add(worktrees->to_pin, val_str(folder));
}

static void look_in_repository(struct worktrees *worktrees, const char *repository, int depth);

static void look_in_submodules(struct worktrees *worktrees, const char *path, int depth)
{
	autodir DIR *dir = depth < DEPTH_MAX ? open_folder(path) : NULL;

	for (char *next; (next = next_folder(dir, path));) {
		autofree char *inner = next, *head = xasprintf("%s/HEAD", next);
		struct stat info;

		if (lstat(head, &info) == 0)
			look_in_repository(worktrees, inner, depth + 1);
		else
			look_in_submodules(worktrees, inner, depth + 1);
	}
}

static void look_in_repository(struct worktrees *worktrees, const char *repository, int depth)
{
	autofree char *path = xasprintf("%s/worktrees", repository);
	autofree char *modules = xasprintf("%s/modules", repository);
	autodir DIR *dir = open_folder(path);

	for (char *next; (next = next_folder(dir, path));) {
		autofree char *folder = next;

		judge(worktrees, folder);
	}
	look_in_submodules(worktrees, modules, depth);
}

void worktrees_look(struct worktrees *worktrees)
{
	if (worktrees->plan->git_common)
		look_in_repository(worktrees, worktrees->plan->git_common, 0);
}
