#include "tool-runner/init/survey.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "common/git.h"
#include "common/path.h"
#include "tool-runner/init/files.h"
#include "tool-runner/init/listing.h"

#define CHANGES_MAX 20000
#define CHANGES_BYTES_MAX (8 * MiB)
#define GIT_CHANGES_MAX 100
#define GIT_DEPTH_MAX 16
#define HASHED_BYTES_MAX ((int64_t)GiB)
#define SURVEY_MS_MAX 60000
/* A one-off command should not wait for a large workspace to be listed. */
#define BRIEF_ENTRIES 2000

struct walk {
	const struct init *init;
	struct buf path; /* relative to the workspace */
	int64_t budget, hashed, deadline_ms;
	size_t path_bytes;
	dev_t covers;
	bool complete, folder_changed;
	json_t *changes, *git_changes;
};

static bool is_new(const struct walk *walk, struct timespec time)
{
	struct timespec start = walk->init->started;

	return time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec
					   : time.tv_nsec >= start.tv_nsec;
}

/*
 * Files are stamped by a coarse clock, and those of the last tick would count as this run's. Since
 * Linux 6.13, a file whose time has just been read gets an exact one, below which no later stamp
 * falls. So this stamps a file twice, and takes that as the start.
 */
struct timespec survey_start(void)
{
	struct timespec start;
	struct stat info;

	clock_gettime(CLOCK_REALTIME_COARSE, &start);
	for (int round = 0; round < 2; round++)
		if (utimensat(AT_FDCWD, "/dev/shm", NULL, 0) == 0 && stat("/dev/shm", &info) == 0)
			start = info.st_ctim;
	return start;
}

void survey_list(bool briefly)
{
	listing_take(briefly ? BRIEF_ENTRIES : INT64_MAX);
}

static bool is_dot(const char *name)
{
	return streq(name, ".") || streq(name, "..");
}

static void note_git_change(struct walk *walk, const char *path)
{
	if (json_array_size(walk->git_changes) < GIT_CHANGES_MAX)
		list_add(walk->git_changes, val_str(path));
}

/* Git runs what these files name, when the user next uses it outside the jail. */
static void walk_git(struct walk *walk, const char *path, bool in_hooks, int depth)
{
	static const char *const control[] = { "config",  "config.worktree", "commondir", "hooks",
					       "modules", "worktrees",       NULL };
	static const char *const bulk[] = { "objects", "refs", "logs", "lfs", NULL };
	autofree char *head = xasprintf("%s/HEAD", path);
	/* Below modules/, a folder may have any name until it is a repository. */
	bool repository = depth == 0 || access(head, F_OK) == 0;
	autodir DIR *dir = depth < GIT_DEPTH_MAX ? opendir(path) : NULL;

	if (!dir && errno != ENOTDIR && errno != ENOENT)
		note_git_change(walk, path);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		const char *name = entry->d_name;
		autofree char *inner = xasprintf("%s/%s", path, name);
		bool matters = in_hooks || in_list(name, control);
		struct stat info;

		if (is_dot(name) || (repository && in_list(name, bulk)) || lstat(inner, &info) < 0)
			continue;
		if (S_ISDIR(info.st_mode) && (matters || depth > 0))
			walk_git(walk, inner, in_hooks || streq(name, "hooks"), depth + 1);
		else if (matters && is_new(walk, info.st_ctim) && info.st_dev != walk->covers &&
			 fnmatch("*.sample", name, 0) != 0)
			note_git_change(walk, inner);
	}
}

static void check_hooks_path(const char *path, void *walk)
{
	/* Husky's hooks in .husky/_ run the scripts in the folder above. */
	autofree char *folder = streq(strrchr(path, '/'), "/_") ? path_parent(path) : xstrdup(path);

	if (*folder && !streq(folder, "."))
		walk_git(walk, folder, true, 0);
}

static void check_include(const char *path, void *context)
{
	struct walk *walk = context;
	autofree char *full =
		xasprintf("%s/%s", path[0] == '/' ? "" : walk->init->config.git_common, path);
	struct stat info;

	if (lstat(full, &info) == 0 && !S_ISDIR(info.st_mode) && is_new(walk, info.st_ctim))
		note_git_change(walk, full);
}

/* Git takes any folder with these in it for a repository, whatever it is called. */
static void check_bare_repository(struct walk *walk, int dir, const char *path)
{
	static const char *const parts[] = { "HEAD", "objects", "commondir", "config", "hooks" };
	bool there[ARRAY_SIZE(parts)], changed = false;
	struct stat info;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		there[i] = fstatat(dir, parts[i], &info, AT_SYMLINK_NOFOLLOW) == 0;
		changed |= there[i] && is_new(walk, info.st_ctim);
	}
	if (changed && there[0] && (there[1] || there[2]))
		note_git_change(walk, path);
}

/* Takes `change` over. */
static void note_change(struct walk *walk, const char *path, json_t *change)
{
	walk->path_bytes += strlen(path);
	if (json_array_size(walk->changes) == CHANGES_MAX || walk->path_bytes > CHANGES_BYTES_MAX) {
		walk->complete = false;
		json_decref(change);
		return;
	}

	json_t *named = map_of("path", val_str(path));
	json_object_update_new(named, change);
	list_add(walk->changes, named);
}

static void note_file(struct walk *walk, int dir, const char *name, const struct stat *info)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, name, target, sizeof target);
	bool hashed = S_ISREG(info->st_mode) && json_array_size(walk->changes) < CHANGES_MAX &&
		      info->st_size <= HASHED_BYTES_MAX - walk->hashed;

	walk->hashed += hashed ? info->st_size : 0;
	walk->path_bytes += (size_t)MAX(len, 0);
	walk->complete &= hashed || len > 0;
	note_change(walk, walk->path.data,
		    len > 0 ? map_of("link", val_bytes(target, (size_t)len))
			    : map_of("size", val_int(info->st_size), "hash",
				     hashed ? file_hash(dir, name) : NULL, "setid",
				     info->st_mode & (S_ISUID | S_ISGID) ? json_true() : NULL));
}

static void walk_folder(struct walk *walk, int parent, const char *name, bool moved);

static void visit(struct walk *walk, int dir, const char *name, bool moved)
{
	struct stat info;

	if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
		walk->complete = false;
		return;
	}

	/* The covers over hidden files are new, but are the jail's own. */
	bool changed = (moved || is_new(walk, info.st_ctim)) && info.st_dev != walk->covers;
	if (streq(name, "HEAD") && walk->path.len > strlen(name))
		check_bare_repository(walk, dir, walk->path.data);
	if (strcasecmp(name, ".git") == 0) {
		if (changed)
			note_git_change(walk, walk->path.data);
		else
			walk_git(walk, walk->path.data, false, 0);
	} else if (S_ISDIR(info.st_mode)) {
		bool stayed =
			info.st_dev == walk->covers || listing_has_folder(walk->path.data, &info);
		/* Renaming a folder touches its ctime alone, and nothing in it. */
		bool came =
			listing_is_complete() ? !stayed : changed && !is_new(walk, info.st_mtim);

		walk->folder_changed |= changed;
		listing_confirm(walk->path.data, changed || !stayed);
		walk_folder(walk, dir, name, moved || came);
	} else if (changed && (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode))) {
		note_file(walk, dir, name, &info);
	}
}

static void walk_folder(struct walk *walk, int parent, const char *name, bool moved)
{
	size_t len = walk->path.len;
	int fd = len < PATH_MAX ? openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	autodir DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	walk->complete &= dir != NULL;
	for (struct dirent *entry; dir && (entry = readdir(dir)); buf_truncate(&walk->path, len)) {
		if (is_dot(entry->d_name) || (len == 0 && streq(entry->d_name, ".git")))
			continue;
		if (walk->budget-- <= 0 || monotonic_ms() > walk->deadline_ms) {
			walk->complete = false;
			break;
		}
		buf_puts(&walk->path, len > 0 ? "/" : "");
		buf_puts(&walk->path, entry->d_name);
		visit(walk, fd, entry->d_name, moved);
	}
}

static void note_deleted(const char *path, void *walk)
{
	note_change(walk, path, map_of("deleted", json_true()));
}

/* For want of a listing: gone, and from a folder that changed during this run. */
static void note_if_deleted(const char *path, uint32_t size, void *context)
{
	struct walk *walk = context;
	autofree char *folder = xasprintf("./%s", path);
	struct stat info;

	if (lstat(folder, &info) == 0 || (errno != ENOENT && errno != ENOTDIR))
		return;
	do
		*strrchr(folder, '/') = '\0';
	while (lstat(folder, &info) < 0 && strchr(folder, '/'));
	if (is_new(walk, info.st_ctim))
		note_deleted(path, walk);
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct survey_change *)a)->path,
		      ((const struct survey_change *)b)->path);
}

/* So that the same changes always hash the same. */
static json_t *sorted(json_t *changes)
{
	size_t count = json_array_size(changes);
	autofree struct survey_change *items = xcalloc(count, sizeof *items);
	json_t *list = json_array();

	FOR_ITEMS(change, changes)
		items[change_at] = survey_change_read(change);
	qsort(items, count, sizeof *items, by_path);
	for (size_t i = 0; i < count; i++)
		list_add(list, json_incref(items[i].map));
	return list;
}

json_t *survey(const struct init *init, int64_t budget)
{
	const char *git_dir = init->config.git_dir;
	const char *common = init->config.git_common;
	autojson json_t *changes = json_array();
	struct walk walk = { .init = init,
			     .budget = budget,
			     .deadline_ms = monotonic_ms() + SURVEY_MS_MAX,
			     .complete = true,
			     .changes = changes,
			     .git_changes = json_array() };
	struct stat top;

	walk.covers = stat("/", &top) == 0 ? top.st_dev : 0;
	if (git_dir) {
		walk_git(&walk, common, false, 0);
		git_each_setting(common, "hooksPath", check_hooks_path, &walk);
		git_each_setting(common, "path", check_include, &walk);
	}
	/* A repository that was there at the start is a mount point, which cannot be replaced. */
	if (lstat(".git", &top) == 0 && is_new(&walk, top.st_ctim) &&
	    !(git_dir && S_ISDIR(top.st_mode)))
		note_git_change(&walk, ".git");
	check_bare_repository(&walk, AT_FDCWD, "HEAD");
	walk.folder_changed = stat(".", &top) == 0 && is_new(&walk, top.st_ctim);
	listing_confirm("", walk.folder_changed);
	walk_folder(&walk, AT_FDCWD, ".", false);
	if (walk.folder_changed && listing_is_complete())
		listing_each_gone(walk.complete, note_deleted, &walk);
	else if (walk.folder_changed && git_dir && walk.budget >= 0)
		git_each_tracked(git_dir, common, note_if_deleted, &walk);
	walk.complete &= !walk.folder_changed || listing_is_complete();
	buf_free(&walk.path);
	return map_of("changes", sorted(changes), "changes_complete", json_boolean(walk.complete),
		      "git_changes", walk.git_changes);
}
