/* The server only starts an ezaf-stage for each socket, and reads nothing but that one byte. */
#include "cli/supervisor/checkout.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/ledger/runs.h"
#include "cli/remote/stage_call.h"
#include "common/io.h"

/* Yields 0 in the child, which has `socket` as its stdin, and no other descriptor of ours. */
static pid_t fork_with(int socket, const char *name, void (*on_child)(int))
{
	pid_t pid = fork();

	if (pid == 0 && (prctl(PR_SET_NAME, name) < 0 || signal(SIGCHLD, on_child) == SIG_ERR ||
			 arrange_fds((int[]){ socket, 1, 2 }, 3) < 0))
		die("cannot start %s: %m", name);
	return pid;
}

static void sweep(const char *checkout)
{
	struct error err;

	if (stage_call((struct stage_call){ STAGE_SWEEP, map_of("checkout", val_str(checkout)) },
		       &err) < 0)
		log_line("%s", err.text);
}

static void monitor(const char *checkout)
{
	autofree char *run = run_id_new();
	json_t *order = map_of("run", val_str(run), "workspace", val_str(checkout));
	struct error err;

	sweep(checkout);
	if (stage_call((struct stage_call){ STAGE_CHECKOUT, order, .stdio = (int[]){ 0, -1, 2 } },
		       &err) < 0)
		log_line("cannot keep a copy of the checkout: %s", err.text);
	shutdown(STDIN_FILENO, SHUT_RDWR);
	stage_discard(run);
	_exit(0);
}

static void serve(const char *checkout, const char *place)
{
	char word;

	setsid();
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	/* So that the copies are not among this account's own stages. */
	setenv("XDG_STATE_HOME", place, 1);
	sweep(checkout);
	for (int worker; receive_with_fds(STDIN_FILENO, &word, 1, &worker, 1) == 0; closep(&worker))
		if (worker >= 0 && fork_with(worker, "ezaf-monitor", SIG_DFL) == 0)
			monitor(checkout);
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
	if ((*pid = fork_with(theirs, "ezaf-checkouts", SIG_IGN)) == 0)
		serve(checkout, place);
	return *pid < 0 ? fail(err, -errno, "cannot start the checkout server: %m")
			: steal_fd(ours);
}
