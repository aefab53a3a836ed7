#include "cli/base/sibling.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "common/io.h"

static void strings_free(char ***strings)
{
	for (char **string = *strings; *string; string++)
		free(*string);
	free((void *)*strings);
}

/* Yields an errno. With a step left out, a program would take one descriptor for another. */
static int plan_files(posix_spawn_file_actions_t *files, int log, const int *fds, int count)
{
	int top = FIRST_FD + count, r = posix_spawn_file_actions_adddup2(files, log, STDERR_FILENO);

	for (int i = 0; i < count; i++)
		top = MAX(top, fds[i] + 1);
	/* By way of numbers above them all, so that none is overwritten before it has moved. */
	for (int i = 0; i < count; i++)
		r = r ?: posix_spawn_file_actions_adddup2(files, fds[i], top + i);
	for (int i = 0; i < count; i++)
		r = r ?: posix_spawn_file_actions_adddup2(files, top + i, FIRST_FD + i);
	r = r ?: posix_spawn_file_actions_addclosefrom_np(files, FIRST_FD + count);
	r = r ?: posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	r = r ?: posix_spawn_file_actions_adddup2(files, STDIN_FILENO, STDOUT_FILENO);
	r = r ?: posix_spawn_file_actions_addchdir_np(files, "/");
	/* That is what a number beyond the limit gets. */
	return r == EBADF ? EMFILE : r;
}

int spawn_sibling(const char *program, json_t *flags, json_t *env, int log, const int *fds,
		  size_t count, struct error *err)
{
	autofree char *path = sibling_program(program);
	autojson json_t *argv = list_of(val_str(path));
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	json_array_extend(argv, flags);
	posix_spawn_file_actions_init(&files);
	posix_spawnattr_init(&attributes);
	sigemptyset(&none);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

	__attribute__((cleanup(strings_free))) char **words = val_to_argv(argv);
	__attribute__((cleanup(strings_free))) char **variables = val_to_argv(env);
	int r = plan_files(&files, log, fds, (int)count)
			?: posix_spawn(&pid, path, &files, &attributes, words, variables);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	if (r != 0)
		return fail(err, -r, "cannot run %s: %s%s", path, strerror(r),
			    r == EMFILE                  ? ". Raise the limit with `ulimit -n`"
			    : r == ENOMEM || r == EAGAIN ? ""
							 : ". Install EZAF again");
	return pid;
}
