#include "cli/stage/job.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/embed.h"
#include "cli/base/places.h"
#include "cli/base/scratch.h"
#include "cli/base/sibling.h"
#include "common/io.h"
#include "common/path.h"

#define FOLDER "job"
#define OUTPUT_MAX (256 * MiB)

EMBED(git_script, "cli/stage/git.sh");

int job_init(struct job *job, struct error *err)
{
	try(scratch_make("git", &job->scratch, err));

	autofree char *path = xasprintf("%s/" FOLDER, job->scratch);
	job->dir = mkdir(path, 0700) < 0 ? -1 : open(path, O_DIRECTORY | O_CLOEXEC);
	return job->dir < 0 ? fail(err, -errno, "cannot make %s: %m", path) : 0;
}

void job_free(struct job *job)
{
	if (job->scratch)
		closep(&job->dir);
	scratch_remove(&job->scratch);
}

/* Neither the user's config nor their ledgers, and no program from the workspace. */
static json_t *environment_of(const struct job *job, const char *workspace)
{
	autojson json_t *dirs = workspace ? list_of(val_str(workspace)) : NULL;
	autofree char *path = place_path_outside(dirs);

	return list_of(val_printf("HOME=%s", place_home()),
		       val_printf("PATH=/usr/bin:/bin%s%s", *path ? ":" : "", path),
		       val_printf("XDG_CONFIG_HOME=%s/own", job->scratch),
		       val_printf("XDG_STATE_HOME=%s/own", job->scratch));
}

int job_run(struct job *job, const char *workspace, json_t *flags, json_t *words, struct error *err)
{
	autofree char *folder = xasprintf("%s/" FOLDER, job->scratch);
	autojson json_t *argv = list_of(val_str("exec"), val_str("--timeout=600"),
					val_printf("--workspace=%s", workspace ?: folder),
					val_printf("--env=JOB=%s", folder));
	autojson json_t *script = list_of(val_str("--"), val_str("sh"), val_str("-c"),
					  val_str(git_script), val_str("ezaf"));
	autojson json_t *env = environment_of(job, workspace), *taken = list_of(flags, words);
	autoclose int output = memfd_create("stderr", MFD_CLOEXEC);
	char said[600];
	int status;

	list_add(argv, workspace ? val_printf("--ro=%s", folder) : NULL);
	json_array_extend(argv, flags);
	json_array_extend(argv, script);
	json_array_extend(argv, words);

	/* Out of the terminal's reach, so that a Ctrl-C cannot cut it short. */
	pid_t pid = try(spawn_sibling(
		&(struct sibling){ "ezaf", argv, env, .stdio = (int[]){ -1, -1, output } }, err));
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return fail(err, -errno, "cannot wait for git: %m");
	if (status == 0)
		return 0;

	/* Git gives the cause first. What follows is advice that does not apply here. */
	ssize_t len = pread(output, said, sizeof said - 1, 0);
	said[MAX(len, 0)] = '\0';
	return fail(err, -EIO, "%.*s", (int)strcspn(said, "\n"), said);
}

int job_put(struct job *job, const char *name, const void *data, size_t len, struct error *err)
{
	if (tree_put(job->dir, name, data, len) < 0)
		return fail(err, -errno, "cannot write in %s: %m. Set TMPDIR to a folder with room",
			    job->scratch);
	return 0;
}

int job_get(struct job *job, const char *name, struct buf *out, struct error *err)
{
	autoclose int fd = tree_open(job->dir, name, O_RDONLY | O_NONBLOCK);

	if (fd < 0 || read_all(fd, OUTPUT_MAX, out) < 0)
		return fail(err, -errno, "cannot read git's %s: %m", name);
	return 0;
}
