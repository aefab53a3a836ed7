#include "common/tree_copy.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/tree.h"

/* Each level takes two descriptors, of the usual 1,024. */
#define COPIED_DEPTH_MAX 480

/* One entry, on both sides. */
struct step {
	int from, to;
	const char *name, *as;
	int depth;
	struct stat info;
};

static int copy_entry(struct tree_copy *copy, struct step *step);

static int copy_attributes(const struct tree_copy *copy, int fd, const struct stat *info)
{
	mode_t mode = info->st_mode & (S_ISDIR(info->st_mode) ? ALLPERMS : ACCESSPERMS);

	if (copy->bare)
		return 0;
	/* An owner that this user namespace lacks is not worth the run. */
	if (copy->as_root && fchown(fd, info->st_uid, info->st_gid) < 0 && errno != EINVAL)
		return -errno;
	if (fchmod(fd, mode) < 0 ||
	    futimens(fd, (struct timespec[]){ info->st_atim, info->st_mtim }) < 0)
		return -errno;
	return 0;
}

static int copy_bytes(struct tree_copy *copy, int from, int to, uint64_t size)
{
	ssize_t n;

	copy->no_reflinks = copy->no_reflinks || ioctl(to, FICLONE, from) < 0;
	if (!copy->no_reflinks)
		return copy->on_bytes ? copy->on_bytes(copy, to, -1, UINT64_MAX) : 0;
	if (copy->on_bytes && try(copy->on_bytes(copy, from, to, size)))
		return 0;
	while ((n = sendfile(to, from, NULL, GiB)) > 0)
		;
	return n < 0 ? -errno : 0;
}

static int made(struct tree_copy *copy, const struct step *step)
{
	return copy->on_made ? copy->on_made(copy, step->to, step->as, &step->info) : 0;
}

/* What the user cannot read, or has just removed, is left out. */
static int unreadable(struct tree_copy *copy, int code)
{
	copy->unreadable += code == -EACCES;
	return code == -EACCES || code == -ENOENT ? 0 : code;
}

static int copy_file(struct tree_copy *copy, const struct step *step)
{
	autoclose int from = tree_open(step->from, step->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	if (from < 0)
		return unreadable(copy, from);

	autoclose int to = openat(step->to, step->as, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (to < 0)
		return -errno;
	try(copy_bytes(copy, from, to, (uint64_t)step->info.st_size));
	try(copy_attributes(copy, to, &step->info));
	closep(&to);
	return made(copy, step);
}

static int copy_link(struct tree_copy *copy, const struct step *step)
{
	char target[PATH_MAX + 1] = { 0 };

	if (readlinkat(step->from, step->name, target, PATH_MAX) < 0)
		return unreadable(copy, -errno);
	try(tree_link(target, step->to, step->as, &step->info));
	return made(copy, step);
}

static int copy_folder(struct tree_copy *copy, const struct step *step)
{
	autodir DIR *list = tree_list(step->from, step->name);
	size_t len = copy->path.len;

	if (!list)
		return unreadable(copy, -errno);
	if (step->depth > COPIED_DEPTH_MAX)
		return -E2BIG;
	if (mkdirat(step->to, step->as, 0700) < 0)
		return -errno;

	autoclose int to = try(tree_open(step->to, step->as, O_DIRECTORY));
	for (const char *name; (name = tree_next(list)); buf_truncate(&copy->path, len)) {
		buf_printf(&copy->path, "/%s", name);
		try(copy_entry(copy,
			       &(struct step){ dirfd(list), to, name, name, step->depth + 1 }));
	}
	try(copy_attributes(copy, to, &step->info));
	return made(copy, step);
}

static int copy_entry(struct tree_copy *copy, struct step *step)
{
	if (fstatat(step->from, step->name, &step->info, AT_SYMLINK_NOFOLLOW) < 0)
		return unreadable(copy, -errno);
	if (S_ISREG(step->info.st_mode))
		return copy_file(copy, step);
	if (S_ISLNK(step->info.st_mode))
		return copy_link(copy, step);
	return S_ISDIR(step->info.st_mode) ? copy_folder(copy, step) : 0;
}

int tree_copy(struct tree_copy *copy, int from, const char *name, int to, const char *as,
	      struct error *err)
{
	copy->as_root = geteuid() == 0;
	buf_puts(&copy->path, as);

	int r = copy_entry(copy, &(struct step){ from, to, name, as });
	if (r < 0)
		error_set(err, "cannot copy %s%.500s: %s", streq(name, ".") ? "." : name,
			  copy->path.data + strlen(as),
			  r == -E2BIG ? "it lies too many folders deep" : strerror(-r));
	buf_free(&copy->path);
	copy->path = (struct buf){ 0 };
	return r;
}
