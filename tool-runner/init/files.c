#include "tool-runner/init/files.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "common/io.h"
#include "common/path.h"
#include "proto/ledger.h"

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

static int write_in_place(const char *path, const char *data, size_t len)
{
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);

	if (fd < 0)
		return -errno;
	/* Find the room first, so that a full disk leaves the old contents whole. */
	if (len > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)len) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	try(write_all(fd, data, len));
	return ftruncate(fd, (off_t)len) < 0 ? -errno : 0;
}

/* The new file has no name until it is whole, so a kill leaves nothing behind in the workspace. */
static int write_and_swap(const char *path, const struct stat *old, const char *data, size_t len)
{
	autofree char *dir = path_parent(path);
	autofree char *name = xasprintf("%s/.ezaf-%08x", dir, randombytes_random());
	autoclose int fd = open(dir, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	autofree char *self = xasprintf("/proc/self/fd/%d", fd);
	struct stat fresh;

	if (fd < 0 || fstat(fd, &fresh) < 0 || fresh.st_uid != old->st_uid ||
	    fresh.st_gid != old->st_gid || fchmod(fd, old->st_mode & 0777) < 0)
		return -EXDEV;
	try(write_all(fd, data, len));
	if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) < 0)
		return -EXDEV;
	if (rename(name, path) == 0)
		return 0;
	unlink(name);
	return -EXDEV;
}

int file_replace(const char *path, const char *data, size_t len, struct error *err)
{
	autofree char *real = xrealpath(path);
	const char *slash = strrchr(path, '/');
	struct stat old;
	int r = -EXDEV;

	if (stat(path, &old) == 0) {
		try(check_regular(path, &old, err));
		/* A swap would get round a read-only file, and part it from its other names. */
		if (real && old.st_nlink == 1 && access(real, W_OK) == 0)
			r = write_and_swap(real, &old, data, len);
	} else if (slash && slash > path) {
		autofree char *parent = xstrndup(path, (size_t)(slash - path));

		if (make_dirs(parent, 0777) < 0)
			return fail(err, -errno, "cannot make %s: %m", parent);
	}
	if (r == -EXDEV)
		r = write_in_place(path, data, len);
	return r < 0 ? fail(err, r, "cannot write %s: %s", path, strerror(-r)) : 0;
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
