#include "cli/sibling.h"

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

int spawn_sibling(const char *program, json_t *flags, json_t *env, int log, const int *fds,
		  size_t count, struct error *err)
{
	autofree char *path = sibling_program(program);
	autojson json_t *argv = list_of(val_str(path));
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;
	int top = FIRST_FD + (int)count;

	json_array_extend(argv, flags);
	for (size_t i = 0; i < count; i++)
		top = MAX(top, fds[i] + 1);

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
	/* By way of numbers above them all, so that none is overwritten before it has moved. */
	for (int i = 0; i < (int)count; i++)
		posix_spawn_file_actions_adddup2(&files, fds[i], top + i);
	for (int i = 0; i < (int)count; i++)
		posix_spawn_file_actions_adddup2(&files, top + i, FIRST_FD + i);
	posix_spawn_file_actions_addclosefrom_np(&files, FIRST_FD + (int)count);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_addchdir_np(&files, "/");
	posix_spawnattr_init(&attributes);
	sigemptyset(&none);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

	__attribute__((cleanup(strings_free))) char **words = val_to_argv(argv);
	__attribute__((cleanup(strings_free))) char **variables = val_to_argv(env);
	int r = posix_spawn(&pid, path, &files, &attributes, words, variables);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	if (r != 0)
		return fail(err, -r, "cannot run %s: %s. Install EZAF again", path, strerror(r));
	return pid;
}
