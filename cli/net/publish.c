#include "cli/net/publish.h"

#include <sys/socket.h>

#include "common/process.h"
#include "proto/conduit.h"

/* So that most of a run's effects are left for its agent. More callers wait. */
#define VISITS_MAX 64

struct door {
	LIST_ENTRY(door) link;
	struct relay *relay;
	uint16_t port; /* in the jail */
	struct event *readable;
};

struct visit {
	struct relay *relay;
	struct leg leg;
	struct conduit conduit;
	bool connected;
};

static void admit_if_room(struct relay *relay)
{
	struct door *door;

	LIST_FOREACH(door, &relay->doors, link)
		event_enable(door->readable, relay->visit_count < VISITS_MAX);
}

static void on_done(void *context, int error)
{
	struct visit *visit = context;

	conduit_deinit(&visit->conduit);
	if (error || !visit->conduit.duct.received_end)
		leg_cancel(&visit->leg);
	if (visit->leg.open)
		return;
	visit->relay->visit_count--;
	admit_if_room(visit->relay);
	json_decref(visit->leg.result);
	free(visit);
}

static void on_moved(void *context, const char *event)
{
	struct visit *visit = context;
	json_t *result = visit->leg.result;

	visit->connected |= streq(event, EVENT_CONNECTED);
	if (!visit->connected && streq(get_str(result, "status"), "error"))
		relay_note(visit->relay, get_str(result, "reason"));
	if (leg_failed(&visit->leg) || !visit->conduit.readable) {
		on_done(visit, 0);
		return;
	}
	/* After the result nobody takes input, but the output may not all be written yet. */
	visit->conduit.duct.sent_end |= !visit->leg.open;
	conduit_pump(&visit->conduit);
}

static void on_caller(evutil_socket_t listening, short what, void *context)
{
	struct door *door = context;
	struct relay *relay = door->relay;
	int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;

	struct visit *visit = xcalloc(1, sizeof *visit);
	*visit = (struct visit){ relay,
				 { &visit->conduit.duct, on_moved, visit },
				 { .done = on_done, .context = visit } };
	relay->visit_count++;
	admit_if_room(relay);
	leg_request(&visit->leg, relay, "jail.dial", map_of("port", val_int(door->port)));
	conduit_attach(&visit->conduit, relay->peer.base, fd);
}

void publish_open(struct relay *relay, int fd, uint16_t port)
{
	struct door *door = xcalloc(1, sizeof *door);

	*door = (struct door){
		.relay = relay,
		.port = port,
		.readable = event_new(relay->peer.base, fd, EV_READ | EV_PERSIST, on_caller, door),
	};
	LIST_INSERT_HEAD(&relay->doors, door, link);
	admit_if_room(relay);
}
