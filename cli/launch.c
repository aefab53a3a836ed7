#include "cli/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"

#define FIRST_FD 3
#define ROUTER_FDS_MAX 8
#define PATIENCE_MS 3000

/* The router's ends of the sockets, and its flags that describe them. */
struct wiring {
	int fds[ROUTER_FDS_MAX];
	size_t count;
	json_t *flags;
};

static void wiring_deinit(struct wiring *wiring)
{
	while (wiring->count > 0)
		closep(&wiring->fds[--wiring->count]);
	json_decref(wiring->flags);
}

/* Returns the peer's end. Takes over `grant`, which says what that peer may do. */
static int wire(struct wiring *wiring, const char *role, const char *name, json_t *grant,
		struct error *err)
{
	autojson json_t *whole = map_of("fd", val_int(FIRST_FD + wiring->count), "role",
					val_str(role), "name", val_str(name));
	int ends[2];

	json_object_update_new(whole, grant);
	autofree char *text = json_dumps(whole, JSON_COMPACT);
	if (!text)
		return fail(err, -EILSEQ, "the workspace's path is not UTF-8; rename the folder");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot make a socket pair: %m");
	wiring->fds[wiring->count++] = ends[0];
	list_add(wiring->flags, val_printf("--peer=%s", text));
	return ends[1];
}

/* With only `env`, no terminal to be signalled from, and `fds` from FIRST_FD on. */
static int spawn(struct launch *launch, const char *program, json_t *flags, json_t *env,
		 const int *fds, size_t count, struct error *err)
{
	autofree char *path = sibling_program(program);
	autojson json_t *argv = list_of(val_str(path));
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	int top = FIRST_FD + (int)count;

	json_array_extend(argv, flags);
	for (size_t i = 0; i < count; i++)
		top = MAX(top, fds[i] + 1);

	posix_spawn_file_actions_init(&files);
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
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int r = posix_spawn(&launch->children[launch->count], path, &files, &attributes,
			    val_to_argv(argv), val_to_argv(env));
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	if (r != 0)
		return fail(err, -r, "cannot run %s: %s. Install EZAF again", path, strerror(r));
	launch->count++;
	return 0;
}

static int start_adapter(struct launch *launch, struct wiring *wiring, struct error *err)
{
	autoclose int key = steal_fd(launch->model->key);
	autoclose int end = try(wire(wiring, "handler", "model",
				     map_of("effects", list_of(val_str("model.complete"))), err));

	list_add(launch->model->flags, val_str("--router-fd=3"));
	list_add(launch->model->flags, key >= 0 ? val_str("--key-fd=4") : NULL);
	return spawn(launch, "ezaf-model-adapter", launch->model->flags, launch->model->env,
		     (int[]){ end, key }, key >= 0 ? 2 : 1, err);
}

static int start_runner(struct launch *launch, struct wiring *wiring, struct error *err)
{
	autoclose int end =
		try(wire(wiring, "handler", "local",
			 map_of("effects", list_of(val_str("shell.run"), val_str("fs.*"),
						   val_str("mcp.call"), val_str("jail.*"))),
			 err));

	list_add(launch->runner_flags, val_str("--router-fd=3"));
	return spawn(launch, "ezaf-tool-runner", launch->runner_flags, NULL, &end, 1, err);
}

static int start_fetcher(struct launch *launch, struct wiring *wiring, struct error *err)
{
	autoclose int end = try(wire(wiring, "handler", "fetcher",
				     map_of("effects", list_of(val_str("net.*"))), err));

	list_add(launch->fetcher_flags, val_str("--router-fd=3"));
	return spawn(launch, "ezaf-fetcher", launch->fetcher_flags, NULL, &end, 1, err);
}

static void become_child(const struct child *child, const char *name, int end)
{
	const struct agent_program *agent = child->program;
	autofree char *title = xasprintf("ezaf-%s", name);
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int fds[AGENT_FD + 1 + CHILD_FDS_MAX] = { agent->has_stdio ? STDIN_FILENO : null,
						  agent->has_stdio ? STDOUT_FILENO : null,
						  STDERR_FILENO, end };

	/* It stays in the terminal's group, which it may read from; `ezaf` answers the keys. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_NAME, title);
	memcpy(fds + AGENT_FD + 1, child->fds, sizeof child->fds);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir("/") < 0 ||
	    arrange_fds(fds, AGENT_FD + 1 + child->count) < 0)
		die("cannot start the %s: %m", name);
	agent->main(child->context);
	_exit(0);
}

/* Forked before the user's identity is made, so it never has that in its memory. */
static int start_child(struct launch *launch, struct wiring *wiring, const struct child *child,
		       const char *name, json_t *effects, struct error *err)
{
	autojson json_t *grant = map_of("effects", effects, "user", val_str("user"));

	if (!child->program)
		return 0;

	autoclose int end = try(wire(wiring, "agent", name, steal(grant), err));
	pid_t pid = fork();
	if (pid < 0)
		return fail(err, -errno, "cannot start the %s: %m", name);
	if (pid == 0)
		become_child(child, name, end);
	launch->children[launch->count++] = pid;
	return 0;
}

int launch_start(struct launch *launch, struct error *err)
{
	__attribute__((cleanup(wiring_deinit))) struct wiring wiring = { .flags = json_array() };

	wiring.fds[wiring.count++] = steal_fd(launch->ledger);
	list_add(wiring.flags, val_str("--ledger-fd=3"));
	if (launch->ledger_dir)
		list_add(wiring.flags, val_printf("--ledger-dir=%s", launch->ledger_dir));
	/* The slowest to start goes first. */
	if (launch->model)
		try(start_adapter(launch, &wiring, err));
	try(start_runner(launch, &wiring, err));
	if (launch->fetcher_flags)
		try(start_fetcher(launch, &wiring, err));
	try(start_child(launch, &wiring, &launch->agent, "agent", list_of(val_str("*")), err));
	try(start_child(launch, &wiring, &launch->delegate, "delegate", list_of(val_str("*")),
			err));
	try(start_child(launch, &wiring, &launch->relay, "relay",
			list_of(val_str("jail.*"), val_str("net.connect")), err));

	json_t *grant = map_of("effects", list_of(val_str("*")), "roots",
			       list_of(val_str(launch->workspace)));
	autoclose int ours = try(wire(&wiring, "user", "user", grant, err));
	try(spawn(launch, "ezaf-router", wiring.flags, NULL, wiring.fds, wiring.count, err));
	return steal_fd(ours);
}

int reap_or_kill(pid_t child, int ms)
{
	autoclose int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
	int status = -1;

	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ pidfd, POLLIN }, 1, ms)) <= 0)
		kill(child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return status;
}

void launch_finish(struct launch *launch)
{
	while (launch->count > 0)
		reap_or_kill(launch->children[--launch->count], PATIENCE_MS);
}
