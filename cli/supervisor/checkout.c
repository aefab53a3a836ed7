/* The server only starts an ezaf-stage for each socket, and reads nothing but a run's id. */
#include "cli/supervisor/checkout.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/ledger/runs.h"
#include "cli/remote/stage_call.h"
#include "common/io.h"
#include "common/tree.h"
#include "proto/checkout.h"

#define DAY_S ((time_t)24 * 60 * 60)

/* Yields 0 in the child, which has `socket` as its stdin, and no other descriptor of ours. */
static pid_t fork_with(int socket, const char *name)
{
	pid_t pid = fork();

	if (pid == 0 && (prctl(PR_SET_NAME, name) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
			 arrange_fds((int[]){ socket, 1, 2 }, 3) < 0))
		die("cannot start %s: %m", name);
	return pid;
}

static char *kept_folder(void)
{
	autofree char *state = place_state();

	return xasprintf("%s/kept", state);
}

/* Has a worker attend to a copy, and deletes that once its changes are in a bundle. */
static void attend(const char *checkout, const char *run, int broker)
{
	autofree char *kept = kept_folder(), *bundle = xasprintf("%s/%s.bundle", kept, run);
	autofree char *copy = place_stage(run);
	json_t *order = map_of("run", val_str(run), "workspace", val_str(checkout), "bundle",
			       val_str(bundle));
	struct error err;

	make_dirs(kept, 0700);

	int r = stage_call(
		(struct stage_call){ STAGE_CHECKOUT, order, .stdio = (int[]){ broker, -1, 2 } },
		&err);
	shutdown(broker, SHUT_RDWR);
	if (r == 0) {
		stage_discard(run);
		return;
	}
	log_line("the copy %s stays for %d days: %s", copy, CHECKOUT_KEPT_DAYS, err.text);
	utimensat(AT_FDCWD, copy, NULL, 0);
}

static bool has_expired(int dir, const char *name)
{
	struct stat info;

	return fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	       info.st_mtime < time(NULL) - CHECKOUT_KEPT_DAYS * DAY_S;
}

/* One that is at work holds the lock. */
static bool is_abandoned(int copies, const char *run)
{
	autoclose int copy = tree_open(copies, run, O_DIRECTORY);

	return copy >= 0 && flock(copy, LOCK_EX | LOCK_NB) == 0;
}

/* Deletes what is old. With `checkout`, also saves the changes in copies that a crash has left. */
static void tidy(const char *checkout)
{
	autofree char *kept = kept_folder(), *stages = place_stage(NULL);
	autodir DIR *bundles = opendir(kept), *copies = opendir(stages);
	struct error err;

	/* For those that were never finished. */
	if (stage_call((struct stage_call){ STAGE_SWEEP, json_object() }, &err) < 0)
		log_line("%s", err.text);
	for (const char *name; (name = tree_next(bundles));)
		if (has_expired(dirfd(bundles), name))
			unlinkat(dirfd(bundles), name, 0);
	for (const char *run; (run = tree_next(copies));) {
		autofree char *bundle = xasprintf("%s/%s.bundle", kept, run);

		if (!is_abandoned(dirfd(copies), run))
			continue;
		if (checkout && access(bundle, F_OK) < 0)
			attend(checkout, run, -1);
		else if (has_expired(dirfd(copies), run))
			stage_discard(run);
	}
}

/* By the run's id, so that its user can ask for it; but no run gets at what another has left. */
static char *name_copy(const char *run)
{
	autofree char *kept = kept_folder(), *bundle = xasprintf("%s/%s.bundle", kept, run);
	autofree char *stages = place_stage(NULL), *copy = place_stage(run);

	make_dirs(stages, 0700);
	return run_id_valid(run) && access(bundle, F_OK) < 0 && mkdir(copy, 0700) == 0
		       ? xstrdup(run)
		       : run_id_new();
}

static void monitor(const char *checkout, struct checkout_request *request)
{
	request->run[sizeof request->run - 1] = '\0';

	autofree char *run = name_copy(request->run);
	attend(checkout, run, STDIN_FILENO);
	tidy(NULL);
	_exit(0);
}

static void serve(const char *checkout, const char *place)
{
	struct checkout_request request;

	setsid();
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	/* So that the copies are not among this account's own stages. */
	setenv("XDG_STATE_HOME", place, 1);
	tidy(checkout);
	signal(SIGCHLD, SIG_IGN);
	for (int worker; receive_with_fds(STDIN_FILENO, &request, sizeof request, &worker, 1) == 0;
	     closep(&worker))
		if (worker >= 0 && fork_with(worker, "ezaf-monitor") == 0)
			monitor(checkout, &request);
	/* With SIGCHLD ignored, this returns after the last of them. */
	wait(NULL);
	_exit(0);
}

int checkout_server_start(const char *checkout, const char *place, pid_t *pid, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot start the checkout server: %m");

	autoclose int ours = ends[0], theirs = ends[1];
	if ((*pid = fork_with(theirs, "ezaf-checkouts")) == 0)
		serve(checkout, place);
	return *pid < 0 ? fail(err, -errno, "cannot start the checkout server: %m")
			: steal_fd(ours);
}
