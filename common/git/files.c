#include "common/git/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/io.h"

int open_regular(const char *dir, const char *name)
{
	autofree char *path = xasprintf("%s/%s", dir, name);
	struct stat info;

	if (stat(path, &info) < 0)
		return -errno;
	if (!S_ISREG(info.st_mode))
		return -EINVAL;

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &info) < 0) {
		die_if_starved();
		return -errno;
	}
	return S_ISREG(info.st_mode) ? steal_fd(fd) : -EINVAL;
}

bool read_regular(const char *dir, const char *name, size_t max, struct buf *out)
{
	autoclose int fd = open_regular(dir, name);

	return fd >= 0 && read_all(fd, max, out) == 0;
}

char *read_labelled(int fd, const char *label)
{
	autobuf struct buf text = { 0 };
	const char *found = fd >= 0 && read_all(fd, GIT_CONFIG_MAX, &text) == 0
				    ? strstr(buf_str(&text), label)
				    : NULL;

	if (!found)
		return NULL;
	found += strlen(label);
	return xstrndup(found, strcspn(found, "\r\n"));
}
