#include "tool-runner/spawner_client.h"

#include <sys/socket.h>

#include "common/io.h"
#include "tool-runner/request.h"

void spawned_jail_deinit(struct spawned_jail *jail)
{
	if (!jail->request)
		return;
	free(steal(jail->request));
	closep(&jail->warden);
	closep(&jail->init);
}

static int send_to_spawner(struct spawned_jail *jail, int spawner, struct error *err)
{
	int warden[2], init[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, warden) < 0)
		return fail(err, -errno, "cannot start a jail: %m");
	autoclose int wardens = warden[1];
	jail->warden = warden[0];
	if (set_nonblocking(jail->warden) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, init) < 0)
		return fail(err, -errno, "cannot start a jail: %m");
	autoclose int inits = init[1];
	jail->init = init[0];
	if (send_with_fds(spawner, jail->request, sizeof *jail->request, (int[]){ wardens, inits },
			  2) < 0)
		return fail(err, -errno, "cannot reach the spawner: %m");
	return 0;
}

int spawn_jail(struct spawned_jail *jail, struct spawned_jail *early, int spawner,
	       const struct open_message *open, struct error *err)
{
	autospawned struct spawned_jail wanted = { xmalloc(sizeof *wanted.request), -1, -1 },
					built = { 0 };

	if (early)
		built = steal_as(*early, built);
	try(request_from_open(wanted.request, open, err));
	if (built.request && memcmp(built.request, wanted.request, sizeof *wanted.request) == 0) {
		*jail = steal_as(built, (struct spawned_jail){ 0 });
		return 0;
	}
	try(send_to_spawner(&wanted, spawner, err));
	*jail = steal_as(wanted, (struct spawned_jail){ 0 });
	return 0;
}
