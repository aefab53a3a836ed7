/* One key for many adapters. It is copied inside the kernel, and never read into this process. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/supervisor/acp/server.h"

#define WRITER_PATIENCE_MS 60000

/* Not before the writer has closed it, or the copy could be of half a key. */
static int copy_pipe(int key, struct error *err)
{
	int ends[2];

	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ key }, 1, WRITER_PATIENCE_MS)) <= 0)
		return fail(err, -ETIMEDOUT, "whatever writes the key has not closed its pipe");
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, -errno, "cannot make a pipe: %m");

	autoclose int from = ends[0], to = ends[1];
	if (tee(key, to, INT_MAX, SPLICE_F_NONBLOCK) < 0)
		return fail(err, -errno, "cannot pass the key on: %m");
	return steal_fd(from);
}

int key_copy(int key, struct error *err)
{
	autofree char *path = xasprintf("/proc/self/fd/%d", key);
	struct stat info;

	if (fstat(key, &info) == 0 && S_ISFIFO(info.st_mode))
		return copy_pipe(key, err);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return fail(
			err, -errno,
			"cannot open the key again for this session: %m. Give it as a file or a pipe");
	return fd;
}
