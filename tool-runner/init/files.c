#include "tool-runner/init/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/io.h"
#include "common/path.h"
#include "proto/ledger.h"

#define LOCK_WAIT_MS 5000
#define LOCK_POLL_US 200
/* How every group but the user's own appears in the jail. */
#define UNMAPPED_ID 65534

static int check_regular(const char *path, const struct stat *info, struct error *err)
{
	if (S_ISDIR(info->st_mode))
		return fail(err, -EISDIR, "%s is a folder", path);
	return S_ISREG(info->st_mode) ? 0 : fail(err, -EINVAL, "%s is not a regular file", path);
}

int file_open_regular(const char *path, struct stat *info, struct error *err)
{
	if (stat(path, info) < 0)
		return fail(err, -errno, "cannot read %s: %m", path);
	try(check_regular(path, info, err));

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, info) < 0)
		return fail(err, -errno, "cannot read %s: %m", path);
	try(check_regular(path, info, err));
	return steal_fd(fd);
}

bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
	return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
	       before->st_size == after->st_size &&
	       before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

static bool is_still_at(const char *path, const struct stat *info)
{
	struct stat now;

	return stat(path, &now) == 0 && file_is_unchanged(info, &now);
}

static int make_parent(const char *path, struct error *err)
{
	const char *slash = strrchr(path, '/');
	autofree char *parent =
		slash && slash > path ? xstrndup(path, (size_t)(slash - path)) : NULL;

	return parent && make_dirs(parent, 0777) < 0
		       ? fail(err, -errno, "cannot make %s: %m", parent)
		       : 0;
}

/* For writing too, where it can be: NFS locks no other descriptor. */
static int open_to_lock(const char *path, bool create, struct stat *info, struct error *err)
{
	int flags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

	if (stat(path, info) == 0) {
		try(check_regular(path, info, err));
	} else if (create) {
		try(make_parent(path, err));
		flags |= O_CREAT;
	} else {
		return fail(err, -errno, "cannot read %s: %m", path);
	}

	autoclose int fd = open(path, flags | O_RDWR, 0666);
	/* A program that is running can still be swapped for another. */
	if (fd < 0 && (errno == ETXTBSY || (errno == EACCES && create)))
		fd = open(path, flags | (errno == ETXTBSY ? O_RDONLY : O_WRONLY), 0666);
	if (fd < 0 || fstat(fd, info) < 0)
		return fail(err, -errno, "cannot write %s: %m", path);
	try(check_regular(path, info, err));
	return steal_fd(fd);
}

/* Init does nothing else meanwhile, so this never blocks on what any program may hold. */
static bool await_lock(int fd, int64_t deadline_ms)
{
	while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		if (monotonic_ms() > deadline_ms)
			return false;
		usleep(LOCK_POLL_US);
	}
	return true;
}

/* The lock is on the file, which all jails share, under whatever name. Its holder may swap it. */
int file_lock(const char *path, bool create, struct stat *info, struct error *err)
{
	for (int64_t deadline_ms = monotonic_ms() + LOCK_WAIT_MS; monotonic_ms() <= deadline_ms;) {
		autoclose int fd = try(open_to_lock(path, create, info, err));

		if (await_lock(fd, deadline_ms) && fstat(fd, info) == 0 && is_still_at(path, info))
			return steal_fd(fd);
	}
	return fail(err, -EBUSY, "%s is unchanged: another program has it locked. Try again later",
		    path);
}

static int write_in_place(const char *path, int fd, struct stat *info, const char *data, size_t len)
{
	if (!is_still_at(path, info))
		return -EAGAIN;
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -ETXTBSY;
	/* Find the room first, so that a full disk leaves the old contents whole. */
	if (len > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)len) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	try(write_all(fd, data, len));
	return ftruncate(fd, (off_t)len) < 0 || fstat(fd, info) < 0 ? -errno : 0;
}

/* An ACL is never copied: it may name users whom the jail cannot tell apart. */
static bool copy_attributes(int from, int to)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t listed = flistxattr(from, names, sizeof names);

	if (listed < 0)
		return errno == ENOTSUP;
	for (const char *name = names; name < names + listed; name += strlen(name) + 1) {
		ssize_t len = fgetxattr(from, name, value, sizeof value);

		if (after_prefix(name, "system.") || len < 0 ||
		    fsetxattr(to, name, value, (size_t)len, 0) < 0)
			return false;
	}
	/* The folder may have handed an ACL down. */
	return flistxattr(to, NULL, 0) == listed;
}

/* Whether the new file could be given all that the old one has besides its contents. */
static bool make_alike(int old, const struct stat *info, int fresh)
{
	struct stat made;

	return fstat(fresh, &made) == 0 && made.st_uid == info->st_uid &&
	       made.st_gid == info->st_gid && info->st_gid != UNMAPPED_ID &&
	       copy_attributes(old, fresh) && fchmod(fresh, info->st_mode & 0777) == 0;
}

/*
 * The new file has no name until it is whole, so a kill leaves nothing behind in the workspace.
 * -EXDEV if the file cannot be replaced this way.
 */
static int write_and_swap(const char *path, int old, struct stat *info, const char *data,
			  size_t len)
{
	autofree char *dir = path_parent(path);
	autofree char *name = xasprintf("%s/.ezaf-%08x", dir, randombytes_random());
	autoclose int fd = open(dir, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	autofree char *self = xasprintf("/proc/self/fd/%d", fd);
	struct stat written;

	if (fd < 0 || !make_alike(old, info, fd))
		return -EXDEV;
	try(write_all(fd, data, len));
	if (fstat(fd, &written) < 0 ||
	    linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) < 0)
		return -EXDEV;
	if (!is_still_at(path, info) || rename(name, path) < 0) {
		unlink(name);
		return -EXDEV;
	}
	*info = written;
	return 0;
}

int file_replace_locked(const char *path, int locked, struct stat *info, const char *data,
			size_t len, struct error *err)
{
	/* A swap would part a file from its other names, and an empty one has nothing to lose. */
	autofree char *real = info->st_nlink == 1 && info->st_size > 0 ? xrealpath(path) : NULL;
	int r = real ? write_and_swap(real, locked, info, data, len) : -EXDEV;

	if (r == -EXDEV)
		r = write_in_place(path, locked, info, data, len);
	if (r == -EAGAIN)
		return fail(err, r, "another program keeps changing %s. Try again later", path);
	return r < 0 ? fail(err, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

int file_replace(const char *path, const char *data, size_t len, struct error *err)
{
	struct stat info;
	autoclose int fd = try(file_lock(path, true, &info, err));

	return file_replace_locked(path, fd, &info, data, len, err);
}

json_t *file_hash(int dir, const char *name)
{
	static uint8_t block[64 * KiB];
	autoclose int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	crypto_generichash_state state;
	uint8_t hash[HASH_BYTES];
	ssize_t n;

	crypto_generichash_init(&state, NULL, 0, sizeof hash);
	while ((n = read(fd, block, sizeof block)) > 0)
		crypto_generichash_update(&state, block, (size_t)n);
	crypto_generichash_final(&state, hash, sizeof hash);
	return n < 0 ? NULL : hash_value(hash);
}
