#include "cli/session/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/sibling.h"
#include "cli/confined/peer.h"
#include "cli/remote/address.h"
#include "cli/remote/folder.h"
#include "cli/remote/identity.h"
#include "common/io.h"
#include "proto/memfd_value.h"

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

static int spawn(struct launch *launch, const char *program, json_t *flags, json_t *env,
		 const int *fds, size_t count, struct error *err)
{
	launch->children[launch->count] =
		try(spawn_sibling(program, flags, env, STDERR_FILENO, fds, count, err));
	launch->count++;
	return 0;
}

/* `extra`, unless it is -1, is a descriptor for it that `flag` names. */
static int start_handler(struct launch *launch, struct wiring *wiring, const char *role,
			 json_t *flags, json_t *env, const char *flag, int extra, struct error *err)
{
	const struct peer_kind *kind = peer_kind_find(role, err);
	autoclose int end = try(wire(wiring, "handler", kind->usual_name,
				     map_of("effects", peer_kind_effects(kind)), err));

	list_add(flags, val_printf("--router-fd=%d", FIRST_FD));
	list_add(flags, extra >= 0 ? val_printf("--%s=%d", flag, FIRST_FD + 1) : NULL);
	return spawn(launch, kind->program, flags, env, (int[]){ end, extra }, extra >= 0 ? 2 : 1,
		     err);
}

/* The slowest to start goes first. */
static int start_handlers(struct launch *launch, struct wiring *wiring, struct error *err)
{
	struct model *model = launch->model;
	autojson json_t *open =
		map_of("workspace", val_str(launch->workspace), "jail", json_incref(launch->jail));
	autoclose int key = model ? steal_fd(model->key) : -1;

	if (model)
		try(start_handler(launch, wiring, "adapter", model->flags, model->env, "key-fd",
				  key, err));
	closep(&key);
	autoclose int expected = try(memfd_value_write(open, err));
	try(start_handler(launch, wiring, "runner", launch->runner_flags, NULL, "expect-fd",
			  expected, err));
	if (launch->fetcher_flags)
		try(start_handler(launch, wiring, "fetcher", launch->fetcher_flags, NULL, NULL, -1,
				  err));
	return 0;
}

static void become_child(const struct child *child, const char *name, int end, int identity)
{
	const struct agent_program *agent = child->program;
	autofree char *title = xasprintf("ezaf-%s", name);
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int fds[AGENT_FD + 1 + CHILD_FDS_MAX + 1] = { agent->has_stdio ? STDIN_FILENO : null,
						      agent->has_stdio ? STDOUT_FILENO : null,
						      STDERR_FILENO, end };

	/* It stays in the terminal's group, which it may read from; `ezaf` answers the keys. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	prctl(PR_SET_NAME, title);
	memcpy(fds + AGENT_FD + 1, child->fds, sizeof child->fds);
	fds[AGENT_FD + 1 + child->count] = identity;
	agent_identity_fd = identity < 0 ? -1 : AGENT_FD + 1 + (int)child->count;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir("/") < 0 ||
	    arrange_fds(fds, AGENT_FD + 1 + child->count + 1) < 0)
		die("cannot start the %s: %m", name);
	agent->main(child->context);
	_exit(0);
}

/* Forked before the session has the user's identity, of which no earlier use leaves a trace. */
static int start_child(struct launch *launch, struct wiring *wiring, const struct child *child,
		       const char *name, json_t *effects, struct error *err)
{
	autojson json_t *grant = map_of("effects", effects, "user", val_str("user"));

	if (!child->program)
		return 0;

	autoclose int identity = -1;
	autoclose int end =
		try(launch->connect ? address_dial(launch->connect, err)
				    : wire(wiring, "agent", name, json_incref(grant), err));
	if (launch->connect) {
		struct guest *guest = &launch->guests[launch->guest_count++];

		*guest = (struct guest){ name, get_ref(grant, "effects") };
		identity = try(identity_pipe(NULL, &guest->pipe, err));
	}
	pid_t pid = fork();
	if (pid < 0)
		return fail(err, -errno, "cannot start the %s: %m", name);
	if (pid == 0)
		become_child(child, name, end, identity);
	launch->children[launch->count++] = pid;
	return 0;
}

static int start_children(struct launch *launch, struct wiring *wiring, struct error *err)
{
	try(start_child(launch, wiring, &launch->agent, "agent", list_of(val_str("*")), err));
	try(start_child(launch, wiring, &launch->delegate, "delegate", list_of(val_str("*")), err));
	try(start_child(launch, wiring, &launch->relay, "relay",
			list_of(val_str("jail.*"), val_str("net.connect")), err));
	return 0;
}

int launch_start(struct launch *launch, struct error *err)
{
	__attribute__((cleanup(wiring_deinit))) struct wiring wiring = { .flags = json_array() };

	if (launch->connect) {
		try(start_children(launch, &wiring, err));
		return address_dial(launch->connect, err);
	}
	wiring.fds[wiring.count++] = steal_fd(launch->ledger);
	list_add(wiring.flags, val_str("--ledger-fd=3"));
	if (launch->ledger_dir)
		list_add(wiring.flags, val_printf("--ledger-dir=%s", launch->ledger_dir));
	try(start_handlers(launch, &wiring, err));
	try(start_children(launch, &wiring, err));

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
	while (launch->guest_count > 0)
		closep(&launch->guests[--launch->guest_count].pipe);
	while (launch->count > 0)
		reap_or_kill(launch->children[--launch->count], PATIENCE_MS);
}
