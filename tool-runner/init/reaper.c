#include "tool-runner/init/reaper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"
#include "tool-runner/init/hint.h"
#include "tool-runner/shapes.h"

#define REPORT_FD 3
/* From the limit, at which SIGXCPU names it, to SIGKILL for a process that ignores that. */
#define CPU_GRACE_SECONDS 2

static char **argv_of(const struct init *init, json_t *args)
{
	autojson json_t *argv = get_ref(args, "argv")
					?: list_of(get_ref(init->env, "SHELL"), val_str("-c"),
						   get_ref(args, "command"));

	return val_to_argv(argv);
}

static char **environment_of(const struct init *init, const struct launch *launch)
{
	autojson json_t *env =
		map_of("TERM", val_str(launch->terminal ? "xterm-256color" : "dumb"));
	autojson json_t *lines = json_array();
	const char *name;
	json_t *value;

	json_object_update(env, init->env);
	json_object_update(env, json_object_get(launch->args, "env"));
	json_object_foreach(env, name, value)
		list_add(lines, val_printf("%s=%s", name, json_string_value(value)));
	return val_to_argv(lines);
}

/* Never above what the user's own limit is. */
static void lower_limit(__rlimit_resource_t resource, rlim_t soft, rlim_t hard)
{
	struct rlimit now;

	if (getrlimit(resource, &now) == 0)
		setrlimit(resource,
			  &(struct rlimit){ MIN(soft, now.rlim_max), MIN(hard, now.rlim_max) });
}

static int spawn(const struct init *init, const struct launch *launch, pid_t *pid)
{
	rlim_t processes = (rlim_t)get_int(init->brief, "processes", 0);
	rlim_t cpu = (rlim_t)get_int(init->brief, "cpu_seconds", 0);
	char **argv = argv_of(init, launch->args);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	lower_limit(RLIMIT_NPROC, processes, processes);
	lower_limit(RLIMIT_CPU, cpu, cpu + CPU_GRACE_SECONDS);
	setrlimit(RLIMIT_NOFILE, &init->files);
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addclose(&files, REPORT_FD);
	if (launch->terminal)
		posix_spawn_file_actions_addopen(&files, STDIN_FILENO, launch->terminal, O_RDWR, 0);
	/* The search for the program follows our own PATH. */
	environ = environment_of(init, launch);
	return posix_spawnp(pid, argv[0], &files, &attributes, argv, environ);
}

static void report(int kind, int value)
{
	write_all(REPORT_FD, &(struct exit_report){ kind, value }, sizeof(struct exit_report));
	close(REPORT_FD);
}

static void reap(const struct init *init, const struct launch *launch)
{
	const char *cwd = get_str(launch->args, "cwd");
	pid_t command = 0;
	int status;

	if (cwd && chdir(cwd) < 0) {
		report(NO_DIRECTORY, errno);
		return;
	}
	status = spawn(init, launch, &command);
	close_range(STDIN_FILENO, STDERR_FILENO, 0);
	if (status != 0) {
		report(NO_PROGRAM, status);
		return;
	}
	for (pid_t pid; (pid = wait(&status)) > 0;)
		if (pid == command)
			report(EXITED, status);
}

pid_t reaper_start(const struct init *init, const struct launch *launch)
{
	const int *stdio = launch->stdio;
	char name[32];
	sigset_t all;
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	/* A command's `pkill` or `kill -TERM -1` should not cost it its result. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	snprintf(name, sizeof name, REAPER_NAME_PREFIX "%" PRId64, launch->seq);
	if (prctl(PR_SET_NAME, name) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
	    arrange_fds((int[]){ stdio[0], stdio[1], stdio[2], launch->report }, REPORT_FD + 1) ==
		    0)
		reap(init, launch);
	_exit(0);
}

void launch_close(struct launch *launch)
{
	FOR_EACH(fd, launch->stdio)
		closep(fd);
	closep(&launch->report);
}

struct exit_report reaper_read_report(int fd)
{
	struct exit_report sent;

	/* With no report, the command has killed its own reaper. */
	if (read(fd, &sent, sizeof sent) != sizeof sent)
		return (struct exit_report){ EXITED, W_EXITCODE(0, SIGKILL) };
	return sent;
}

char *reaper_why_no_program(const struct init *init, json_t *args, int code)
{
	const char *program = json_string_value(json_array_get(json_object_get(args, "argv"), 0));

	if (code == EAGAIN)
		return hint_for_limit(init, "processes");

	autofree char *link = code == ENOENT && program ? hint_for_program(init, program) : NULL;
	const char *why = code != ENOENT ? strerror(code) : link ?: "it is not in the jail, which has the system's programs, those on PATH and the workspace. --ro PATH adds more";
	return xasprintf("cannot run %.200s: %s", program ?: "the shell", why);
}
