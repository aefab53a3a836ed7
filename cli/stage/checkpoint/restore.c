#include "cli/stage/checkpoint/restore.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/stage/replace.h"
#include "common/io.h"

#define NS_PER_S 1000000000

struct restore {
	const struct plan *plan;
	int workspace, repository;
	struct stat owner;    /* of the workspace, who gets what root makes in it */
	struct base unlocked; /* folders that were opened up, with the modes that they had */
	uint64_t *times;      /* the ctimes that the files once had, in order */
	uint64_t start_ns;
};

/* Opens the folder that a listed path lies in. */
static int open_parent(const struct restore *restore, const char *path, const char **name)
{
	const char *outer = after_prefix(path, OUTER_GIT "/");

	return tree_open_parent(outer ? restore->repository : restore->workspace, outer ?: path,
				name);
}

/* A run may have locked a folder, as Go does with its modules. Root needs no key. */
static void unlock_folders(struct restore *restore)
{
	autojson json_t *seen = json_object();

	FOR_CHANGES(change, &restore->plan->changes) {
		autofree char *folder = xstrdup(change->path);

		do {
			struct version version = version_in(restore->plan->now, folder);

			if (json_object_get(seen, folder))
				break;
			map_put(seen, folder, S_ISDIR(version.mode) ? json_true() : NULL);
			if (S_ISDIR(version.mode) && (~version.mode & S_IRWXU) && geteuid() != 0)
				base_add(&restore->unlocked, folder, &version, NULL);
		} while (path_go_up(folder));
	}
	base_sort(&restore->unlocked);
	for (size_t i = 0; i < restore->unlocked.count; i++) {
		const char *name;
		autoclose int dir = open_parent(restore, restore->unlocked.items[i].path, &name);

		/* It is another user's. That matters only if something in it has to change. */
		if (dir < 0 || fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
			restore->unlocked.items[i].version.mode = 0;
	}
}

static int set_folder_mode(const struct restore *restore, const char *path, uint32_t mode)
{
	const char *name;
	autoclose int dir = try(open_parent(restore, path, &name));
	autoclose int fd = try(tree_open(dir, name, O_DIRECTORY));

	return fchmod(fd, mode & ALLPERMS) < 0 ? -errno : 0;
}

static int clear(const struct restore *restore, const struct change *change)
{
	const char *name;
	autoclose int dir = try(open_parent(restore, change->path, &name));

	if (!S_ISDIR(change->old.mode))
		return remove_checked(dir, name, &change->old);
	/* What no list has, such as a socket or a skipped path, keeps its folder. */
	if (unlinkat(dir, name, AT_REMOVEDIR) < 0 && (errno != ENOTEMPTY || change->new.mode))
		return -errno;
	return 0;
}

static int make_folder(const struct restore *restore, const char *path, mode_t mode);

/* Makes the folder too, which may have been deleted since, or not be among the chosen paths. */
static int reach_parent(const struct restore *restore, const char *path, const char **name)
{
	autofree char *above = xstrdup(path);
	int dir = open_parent(restore, path, name);

	if (dir != -ENOENT || !path_go_up(above))
		return dir;
	try(make_folder(restore, above, ACCESSPERMS));
	return open_parent(restore, path, name);
}

static int make_folder(const struct restore *restore, const char *path, mode_t mode)
{
	const char *name;
	autoclose int dir = try(reach_parent(restore, path, &name));

	if (mkdirat(dir, name, mode) < 0)
		return errno == EEXIST ? 0 : -errno;

	autoclose int made = try(tree_open(dir, name, O_DIRECTORY));
	return geteuid() == 0 ? hand_over(made, &restore->owner) : 0;
}

static uint64_t earlier_time(const struct plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->steps->count; i++) {
		const struct known *known = base_find(&plan->steps->items[i].before, path);

		if (known)
			return known->ctime;
	}
	return 0;
}

/* Files are new to make(1), so that it rebuilds from them, and keep their order among themselves.
 */
static int stamp(const struct restore *restore, const char *path, int fd)
{
	uint64_t was = earlier_time(restore->plan, path);
	const uint64_t *at =
		bsearch(&was, restore->times, restore->plan->changes.count, sizeof was, by_time);
	uint64_t ns = restore->start_ns + (uint64_t)(at ? at - restore->times : 0);
	const struct timespec time = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

	return futimens(fd, (const struct timespec[]){ time, time }) < 0 ? -errno : 0;
}

/* It is verified as it is copied. -EBADMSG if the store's copy is damaged. */
static int write_draft(const struct restore *restore, const struct change *change, int dir,
		       const char *draft, const struct stat *owner)
{
	char hex[HASH_HEX];
	autoclose int from = try(tree_open(restore->plan->changes.contents,
					   content_name(hex, &change->new), O_RDONLY));
	autoclose int fd = -1;
	struct version found = { change->new.mode };

	if (S_ISREG(found.mode) &&
	    (fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return -errno;
	try(tree_digest(from, fd < 0 || ioctl(fd, FICLONE, from) == 0 ? -1 : fd, UINT64_MAX,
			&found));
	if (!version_same_content(&found, &change->new))
		return -EBADMSG;
	if (fd >= 0)
		return hand_over(fd, owner)
			       ?: fchmod(fd, found.mode & ACCESSPERMS) < 0
				  ? -errno
				  : stamp(restore, change->path, fd);

	char target[PATH_MAX] = "";
	return pread(from, target, sizeof target - 1, 0) < 0 ? -errno
							     : tree_link(target, dir, draft, owner);
}

/* What no checkpoint could read or keep is known only by its stamps. */
static int replace_unkept(const struct restore *restore, const struct change *change, int dir,
			  const char *draft, const struct stat *info)
{
	const struct known *known = base_find(restore->plan->now, change->path);

	if (!known || known->ctime != ctime_of(info))
		return -ESTALE;
	return renameat(dir, draft, dir, basename(change->path)) < 0 ? -errno : 0;
}

static int put_file(const struct restore *restore, const struct change *change)
{
	const char *name;
	autoclose int dir = try(reach_parent(restore, change->path, &name));
	struct stat info = restore->owner;
	bool there = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
	char draft[DRAFT_NAME_SIZE];
	struct version found;

	/* It was in a folder that could not be read. */
	if (there && !change->old.mode && tree_read(dir, name, -1, &found) == 0 &&
	    version_same(&found, &change->new))
		return 0;
	draft_name(draft);

	int r = write_draft(restore, change, dir, draft, &info);
	if (r == 0 && !version_has_content(&change->old))
		r = rename_new(dir, draft, dir, name);
	else if (r == 0 && !history_has(restore->plan->history, &change->old))
		r = replace_unkept(restore, change, dir, draft, &info);
	else if (r == 0)
		return replace_checked(dir, draft, name, &change->old, &change->new);
	if (r < 0)
		unlinkat(dir, draft, 0);
	return r;
}

static int explain(const struct change *change, int code, struct error *err)
{
	return fail(err, code, "%.500s: %s", change->path,
		    code == -ESTALE    ? "it was changed just now"
		    : code == -ETXTBSY ? "a program has it open for writing"
		    : code == -EBADMSG ? "the checkpoint's copy is damaged"
				       : strerror(-code));
}

static int change_files(const struct restore *restore, struct error *err)
{
	const struct changes *changes = &restore->plan->changes;
	int r;

	/* Backwards, so that what is in a folder comes before the folder. */
	for (size_t i = changes->count; i-- > 0;) {
		const struct change *change = &changes->items[i];

		if (change->old.mode &&
		    (!change->new.mode || S_ISDIR(change->old.mode) != S_ISDIR(change->new.mode)) &&
		    (r = clear(restore, change)) < 0)
			return explain(change, r, err);
	}
	FOR_CHANGES(change, changes)
		if (change->new.mode &&
		    (r = S_ISDIR(change->new.mode)
				 ? make_folder(restore, change->path,
					       (change->new.mode &ACCESSPERMS) | S_IRWXU)
				 : put_file(restore, change)) < 0)
			return explain(change, r, err);
	return 0;
}

/* From the bottom up, since a mode may lock a folder. */
static int set_folder_modes(const struct restore *restore, struct error *err)
{
	const struct changes *changes = &restore->plan->changes;
	int r;

	for (size_t i = changes->count; i-- > 0;) {
		const struct change *change = &changes->items[i];

		if (S_ISDIR(change->new.mode) &&
		    (r = set_folder_mode(restore, change->path, change->new.mode)) < 0)
			return explain(change, r, err);
	}
	return 0;
}

static void lock_folders(const struct restore *restore, bool all)
{
	for (size_t i = restore->unlocked.count; i-- > 0;) {
		const struct known *folder = &restore->unlocked.items[i];

		if (folder->version.mode &&
		    (all || !changes_find(&restore->plan->changes, folder->path)))
			set_folder_mode(restore, folder->path, folder->version.mode);
	}
}

int restore(const struct plan *plan, struct error *err)
{
	const struct stage_order *order = plan->history->order;
	autoclose int workspace = open(order->workspace, O_DIRECTORY | O_CLOEXEC);
	autoclose int repository = open(order->repository ?: "", O_DIRECTORY | O_CLOEXEC);
	autofree uint64_t *times = xcalloc(plan->changes.count + 1, sizeof *times);
	struct restore restore = { plan, workspace, repository, .times = times };
	struct timespec start;

	if (workspace < 0 || fstat(workspace, &restore.owner) < 0)
		return fail(err, -errno, "cannot use the workspace %s: %m", order->workspace);
	signal(SIGIO, SIG_IGN);
	clock_gettime(CLOCK_REALTIME, &start);
	restore.start_ns = ctime_of(&(struct stat){ .st_ctim = start });
	for (size_t i = 0; i < plan->changes.count; i++)
		times[i] = earlier_time(plan, plan->changes.items[i].path);
	qsort(times, plan->changes.count, sizeof *times, by_time);
	unlock_folders(&restore);

	int r = change_files(&restore, err) ?: set_folder_modes(&restore, err);
	lock_folders(&restore, r < 0);
	base_free(&restore.unlocked);
	return r;
}
