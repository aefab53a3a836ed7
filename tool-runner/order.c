#include "tool-runner/order.h"

#include <sys/socket.h>

#include "common/io.h"
#include "tool-runner/request.h"

void order_deinit(struct order *order)
{
	if (!order->request)
		return;
	free(steal(order->request));
	closep(&order->warden);
	closep(&order->init);
}

static int send_to_spawner(struct order *order, int spawner, struct error *err)
{
	int warden[2], init[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, warden) < 0)
		return fail(err, -errno, "cannot start a jail: %m");
	autoclose int wardens = warden[1];
	order->warden = warden[0];
	if (set_nonblocking(order->warden) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, init) < 0)
		return fail(err, -errno, "cannot start a jail: %m");
	autoclose int inits = init[1];
	order->init = init[0];
	if (send_with_fds(spawner, order->request, sizeof *order->request,
			  (int[]){ wardens, inits }, 2) < 0)
		return fail(err, -errno, "cannot reach the spawner: %m");
	return 0;
}

int order_place(struct order *order, struct order *early, int spawner, json_t *open,
		struct error *err)
{
	autoorder struct order wanted = { xmalloc(sizeof *wanted.request), -1, -1 }, placed = { 0 };

	if (early)
		placed = steal_as(*early, placed);
	try(request_from_open(wanted.request, open, err));
	if (placed.request && memcmp(placed.request, wanted.request, sizeof *wanted.request) == 0) {
		*order = steal_as(placed, (struct order){ 0 });
		return 0;
	}
	try(send_to_spawner(&wanted, spawner, err));
	*order = steal_as(wanted, (struct order){ 0 });
	return 0;
}
