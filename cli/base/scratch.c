#include "cli/base/scratch.h"

#include <ftw.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/util.h"

/* Root's workspace needs an idmapped mount, which a tmpfs allows only since Linux 6.3. */
static const char *default_place(void)
{
	struct statfs system;

	return geteuid() == 0 && statfs("/tmp", &system) == 0 && system.f_type == TMPFS_MAGIC &&
			       access("/var/tmp", W_OK) == 0
		       ? "/var/tmp"
		       : "/tmp";
}

int scratch_make(const char *purpose, char **dir, struct error *err)
{
	const char *tmp = getenv("TMPDIR");
	autofree char *pattern =
		xasprintf("%s/ezaf-%s-XXXXXX", tmp && *tmp ? tmp : default_place(), purpose);

	*dir = mkdtemp(pattern) ? xrealpath(pattern) : NULL;
	return *dir ? 0 : fail(err, -errno, "cannot make %s: %m. Set TMPDIR to a folder", pattern);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where)
{
	remove(path);
	return 0;
}

void scratch_remove(char **dir)
{
	if (*dir)
		nftw(*dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	free(steal(*dir));
}
