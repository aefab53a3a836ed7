#include "cli/stage/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/io.h"

bool version_same_content(const struct version *a, const struct version *b)
{
	return (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->size == b->size &&
	       memcmp(a->hash, b->hash, HASH_BYTES) == 0;
}

uint32_t version_mode(mode_t mode)
{
	return mode & (S_ISREG(mode) ? S_IFMT | ACCESSPERMS : S_IFMT);
}

int tree_by_path(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int tree_open(int top, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
	int fd = (int)syscall(SYS_openat2, top, *path ? path : ".", &how, sizeof how);

	return fd < 0 ? -errno : fd;
}

int tree_open_parent(int top, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');
	autofree char *parent = xstrndup(path, slash ? (size_t)(slash - path) : 0);

	*name = slash ? slash + 1 : path;
	return tree_open(top, parent, O_PATH | O_DIRECTORY);
}

int tree_digest(int fd, int copy, uint64_t limit, struct version *version)
{
	static uint8_t block[256 * KiB];
	crypto_generichash_state state;
	ssize_t n;

	crypto_generichash_init(&state, NULL, 0, HASH_BYTES);
	for (version->size = 0;
	     (n = TEMP_FAILURE_RETRY(read(fd, block, MIN(sizeof block, limit - version->size)))) >
	     0;
	     version->size += (size_t)n) {
		crypto_generichash_update(&state, block, (size_t)n);
		if (copy >= 0)
			try(write_all(copy, block, (size_t)n));
	}
	crypto_generichash_final(&state, version->hash, HASH_BYTES);
	return n < 0 ? -errno : 0;
}

static int read_link(int dir, const char *name, int copy, struct version *version)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, name, target, sizeof target);

	if (len < 0)
		return -errno;
	version->size = (size_t)len;
	crypto_generichash(version->hash, HASH_BYTES, (uint8_t *)target, (size_t)len, NULL, 0);
	return copy >= 0 ? write_all(copy, target, (size_t)len) : 0;
}

int tree_read(int dir, const char *name, int copy, struct version *version)
{
	struct stat info;

	*version = (struct version){ 0 };
	if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	version->mode = version_mode(info.st_mode);
	if (!S_ISREG(info.st_mode))
		return S_ISLNK(info.st_mode) ? read_link(dir, name, copy, version) : 0;

	autoclose int fd = try(tree_open(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY));
	return tree_digest(fd, copy, (uint64_t)info.st_size, version);
}

DIR *tree_list(int dir, const char *name)
{
	int fd = tree_open(dir, name, O_DIRECTORY);

	return fd < 0 ? NULL : fdopendir(fd);
}

const char *tree_next(DIR *dir)
{
	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			return entry->d_name;
	return NULL;
}

/* What lies deeper than TREE_DEPTH_MAX is moved up into `top`, since each level takes a descriptor.
 * Yields whether anything was. */
static int remove_in(int top, int dir, const char *name, int depth, bool only_folders)
{
	if (unlinkat(dir, name, only_folders ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR && errno != ENOTEMPTY)
		return -errno;
	if (!only_folders && fchmodat(dir, name, 0700, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (depth > TREE_DEPTH_MAX && !only_folders) {
		autofree char *fresh =
			xasprintf("%08x%08x", randombytes_random(), randombytes_random());

		return renameat(dir, name, top, fresh) < 0 ? -errno : 1;
	}

	autodir DIR *list = tree_list(dir, name);
	int moved;

	if (!list)
		return -errno;
	do {
		moved = 0;
		rewinddir(list);
		for (const char *inner; (inner = tree_next(list));)
			moved |= try(remove_in(depth == 0 ? dirfd(list) : top, dirfd(list), inner,
					       depth + 1, only_folders));
	} while (moved && depth == 0);
	return unlinkat(dir, name, AT_REMOVEDIR) < 0 ? -errno : moved;
}

int tree_remove(int dir, const char *name, bool only_folders)
{
	return remove_in(-1, dir, name, 0, only_folders);
}

int tree_put(int dir, const char *name, const void *data, size_t len)
{
	autofree char *draft = xasprintf("%s.new", name);
	autoclose int fd =
		openat(dir, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd < 0 || write_all(fd, data, len) < 0 || renameat(dir, draft, dir, name) < 0
		       ? -errno
		       : 0;
}

int mapping_open(struct mapping *mapping, int dir, const char *name)
{
	static char nothing[1];
	autoclose int fd = try(tree_open(dir, name, O_RDONLY | O_NONBLOCK | O_NOCTTY));
	struct stat info;

	if (fstat(fd, &info) < 0)
		return -errno;

	size_t len = (size_t)info.st_size;
	char *data = len > 0 ? mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0) : nothing;
	if (data == MAP_FAILED)
		return -errno;
	*mapping = (struct mapping){ data, len };
	return 0;
}

void mapping_free(struct mapping *mapping)
{
	if (mapping->len > 0)
		munmap(mapping->data, mapping->len);
	*mapping = (struct mapping){ 0 };
}
