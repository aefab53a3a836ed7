#include "cli/confined/relay/publish.h"

#include <sys/socket.h>

#include "common/process.h"
#include "proto/socket_bridge.h"

/* So that most of a run's effects are left for its agent. More clients wait. */
#define INBOUND_MAX 64

struct listener {
	LIST_ENTRY(listener) link;
	struct relay *relay;
	uint16_t port; /* in the jail */
	struct event *readable;
};

struct inbound {
	struct relay *relay;
	struct relayed_effect effect;
	struct socket_bridge bridge;
	bool connected;
};

static void admit_if_room(struct relay *relay)
{
	struct listener *listener;

	LIST_FOREACH(listener, &relay->listeners, link)
		event_enable(listener->readable, relay->inbound_count < INBOUND_MAX);
}

static void on_done(void *context, int error)
{
	struct inbound *inbound = context;

	socket_bridge_deinit(&inbound->bridge);
	if (error || !inbound->bridge.stream.received_end)
		relayed_effect_cancel(&inbound->effect);
	if (inbound->effect.open)
		return;
	inbound->relay->inbound_count--;
	admit_if_room(inbound->relay);
	json_decref(inbound->effect.result);
	free(inbound);
}

static void on_moved(void *context, const char *event)
{
	struct inbound *inbound = context;
	json_t *result = inbound->effect.result;

	inbound->connected |= streq(event, EVENT_CONNECTED);
	if (!inbound->connected && streq(get_str(result, "status"), "error"))
		relay_note(inbound->relay, get_str(result, "reason"));
	if (relayed_effect_failed(&inbound->effect) || !inbound->bridge.readable) {
		on_done(inbound, 0);
		return;
	}
	/* After the result nobody takes input, but the output may not all be written yet. */
	inbound->bridge.stream.sent_end |= !inbound->effect.open;
	socket_bridge_pump(&inbound->bridge);
}

static void on_caller(evutil_socket_t listening, short what, void *context)
{
	struct listener *listener = context;
	struct relay *relay = listener->relay;
	int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;

	struct inbound *inbound = xcalloc(1, sizeof *inbound);
	*inbound = (struct inbound){ relay,
				     { &inbound->bridge.stream, on_moved, inbound },
				     { .done = on_done, .context = inbound } };
	relay->inbound_count++;
	admit_if_room(relay);
	relayed_effect_request(&inbound->effect, relay, "jail.dial",
			       map_of("port", val_int(listener->port)));
	socket_bridge_attach(&inbound->bridge, relay->peer.base, fd);
}

void publish_open(struct relay *relay, int fd, uint16_t port)
{
	struct listener *listener = xcalloc(1, sizeof *listener);

	*listener = (struct listener){
		.relay = relay,
		.port = port,
		.readable =
			event_new(relay->peer.base, fd, EV_READ | EV_PERSIST, on_caller, listener),
	};
	LIST_INSERT_HEAD(&relay->listeners, listener, link);
	admit_if_room(relay);
}
