/* A worker, and the `ezaf` commands that it runs one after another. */
#include "cli/lab/batch/batch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/places.h"
#include "cli/ledger/saved.h"
#include "cli/stage/store.h"
#include "cli/surfaces/wrap/home.h"
#include "common/io.h"

#define TAIL_MAX (16 * KiB)
/* For an orderly end, after which a child that was told to stop is killed. */
#define STOP_SECONDS 20

static bool stopped;

/* The first process has blocked SIGCHLD and SIGTERM, and so they stay. */
void worker_begin(pid_t parent)
{
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
		_exit(EXIT_FAILED);
}

bool worker_is_stopped(void)
{
	return stopped;
}

json_t *child_words(const struct batch *batch, const char *command)
{
	json_t *words = list_of(val_str("ezaf"), val_str(command),
				val_printf("--connect=%s", batch->connect));

	if (batch->scratch)
		list_add(words, val_printf("--identity=%s/user.key", batch->scratch));
	else if (batch->options->identity)
		list_add(words, val_printf("--identity=%s", batch->options->identity));
	return words;
}

/* Without the key's descriptor, or the variables that tell of it. */
static void become(json_t *words, const int *fds, pid_t parent)
{
	autofree char *self = xrealpath("/proc/self/exe");
	autojson json_t *env = json_array();
	sigset_t none;

	for (char **line = environ; *line; line++)
		list_add(env, after_prefix(*line, "EZAF_KEY_") ? NULL : val_str(*line));
	sigemptyset(&none);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
	    arrange_fds(fds, 3) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execve(self ?: "/proc/self/exe", val_to_argv(words), val_to_argv(env));
	log_line("cannot run ezaf: %m");
	_exit(EXIT_OWN_FAILURE);
}

static int await_child(pid_t child)
{
	sigset_t awaited;
	int status = 0;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	sigaddset(&awaited, SIGTERM);
	while (waitpid(child, &status, WNOHANG) == 0) {
		int signal = sigtimedwait(&awaited, NULL,
					  stopped ? &(struct timespec){ STOP_SECONDS } : NULL);

		if (signal == SIGTERM && !steal_as(stopped, true))
			kill(child, SIGTERM);
		else if (signal == SIGTERM || (signal < 0 && errno == EAGAIN))
			kill(child, SIGKILL);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
}

int child_run(json_t *words, const char *in, const char *out, const char *log, struct error *err)
{
	const int appending = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
	autoclose int in_fd = open(in ?: "/dev/null", O_RDONLY | O_CLOEXEC),
		      out_fd = open(out, appending, 0600), log_fd = open(log, appending, 0600);
	pid_t parent = getpid();

	if (in_fd < 0 || out_fd < 0 || log_fd < 0)
		return fail(err, -errno, "cannot write %s: %m", out);
	if (stopped)
		return fail(err, -EINTR, "it was stopped");

	pid_t child = fork();
	if (child < 0)
		return fail(err, -errno, "cannot start ezaf: %m");
	if (child == 0)
		become(words, (int[]){ in_fd, out_fd, log_fd }, parent);
	return await_child(child);
}

/* Makes `dir` a state folder in which all but the homes are the usual ones. */
static int make_state(const char *dir, struct error *err)
{
	autofree char *stages = place_stage(NULL), *runs = place_runs(), *saved = saved_folder(),
		      *state = xasprintf("%s/ezaf", dir);
	const char *const shared[] = { stages, runs, saved };

	FOR_EACH(folder, shared) {
		autofree char *link = xasprintf("%s/%s", state, basename(*folder));

		if (make_dirs(state, 0700) < 0 || make_dirs(*folder, 0700) < 0 ||
		    symlink(*folder, link) < 0)
			return fail(err, -errno, "cannot make %s: %m", link);
	}
	return 0;
}

/* It lies among the homes, since a service's runner may mount those. */
int child_run_with_new_home(json_t *words, const char *in, const char *out, const char *log,
			    struct error *err)
{
	autofree char *homes = place_homes(), *dir = xasprintf("%s/attempt-XXXXXX", homes),
		      *usual = xstrdup(getenv("XDG_STATE_HOME") ?: "");

	if (make_dirs(homes, 0700) < 0 || !mkdtemp(dir))
		return fail(err, -errno, "cannot make a home in %s: %m", homes);

	int r = make_state(dir, err);
	setenv("XDG_STATE_HOME", dir, 1);
	r = r ?: child_run(words, in, out, log, err);
	setenv("XDG_STATE_HOME", usual, 1);

	autoclose int parent = open(homes, O_DIRECTORY | O_CLOEXEC);
	tree_remove(parent, basename(dir), false);
	return r;
}

void child_last_words(const char *log, struct error *err)
{
	autoclose int fd = open(log, O_RDONLY | O_CLOEXEC);
	autobuf struct buf tail = { 0 };

	lseek(fd, -(off_t)TAIL_MAX, SEEK_END);
	read_all(fd, 2 * TAIL_MAX, &tail);
	error_set(err, "see %s", log);
	for (char *rest = tail.data, *line; (line = strsep(&rest, "\n"));)
		if (after_prefix(line, "ezaf: ") && !after_prefix(line, "ezaf: warning: "))
			error_set(err, "%s", after_prefix(line, "ezaf: "));
}
