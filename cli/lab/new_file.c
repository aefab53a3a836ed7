#include "cli/lab/new_file.h"

#include <fcntl.h>

#include "common/io.h"
#include "common/path.h"

int new_file(const char *dir, const char *name, const char *text, mode_t mode, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", dir, name);
	autofree char *parent = path_parent(path);
	autoclose int fd = make_dirs(parent, 0755) < 0
				   ? -1
				   : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
		return fail(err, -errno, "cannot write %s: %m", path);
	return 0;
}
