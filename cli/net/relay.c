#include "cli/net/relay.h"

#include <inttypes.h>

#include "cli/launch.h"
#include "cli/net/proxy.h"
#include "cli/net/publish.h"
#include "common/io.h"

/* The ledger has the rest. */
#define NOTES_MAX 32

extern const struct sock_fprog relay_filter;

void relay_tell(enum control_kind kind, const char *text)
{
	struct control control = { kind };

	error_set(&control.message, "%s", text);
	send_with_fds(RELAY_CONTROL_FD, &control, sizeof control, NULL, 0);
}

void relay_note(struct relay *relay, const char *text)
{
	if (json_object_get(relay->noted, text) || json_object_size(relay->noted) == NOTES_MAX)
		return;
	map_put(relay->noted, text, json_true());
	relay_tell(CONTROL_NOTE, text);
}

void leg_request(struct leg *leg, struct relay *relay, const char *effect, json_t *args)
{
	snprintf(leg->id, sizeof leg->id, "@relay-%" PRIu64, ++relay->requests);
	*leg->duct = (struct duct){ relay->peer.channel, relay->peer.run, leg->id, DUCT_REQUESTER };
	leg->open = true;
	LIST_INSERT_HEAD(&relay->legs, leg, link);
	agent_peer_send(&relay->peer, MSG_REQUEST, leg->id,
			map_of("effect", val_str(effect), "args", args));
}

void leg_cancel(struct leg *leg)
{
	if (leg->open && !steal_as(leg->cancelled, true))
		channel_send(leg->duct->channel, MSG_CANCEL, leg->duct->run, leg->id, NULL);
}

bool leg_failed(const struct leg *leg)
{
	return leg->result && !streq(get_str(leg->result, "status"), "ok");
}

static void on_control(evutil_socket_t socket, short what, void *context)
{
	struct relay *relay = context;
	struct control control;
	int fd;

	if (receive_with_fds(socket, &control, sizeof control, &fd, 1) < 0)
		event_base_loopbreak(relay->peer.base);
	else if (control.kind == CONTROL_PUBLISH)
		publish_open(relay, fd, control.port);
	else if (control.kind == CONTROL_OPEN_PROXY)
		proxy_open(relay);
	else if (control.kind == CONTROL_CLOSE_PROXY)
		proxy_close(relay);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct relay *relay = (struct relay *)peer;
	struct leg *leg = FIND(LIST, &relay->legs, id, message->id);

	if (message->type == MSG_OPENED)
		event_add(event_new(peer->base, RELAY_CONTROL_FD, EV_READ | EV_PERSIST, on_control,
				    relay),
			  NULL);
	if (!leg)
		return;
	if (message->type == MSG_RESULT) {
		LIST_REMOVE(leg, link);
		leg->open = false;
		leg->result = json_incref(message->body);
	}
	leg->moved(leg->context, duct_receive(leg->duct, message));
}

void relay_main(void *unused)
{
	static struct relay relay = { .peer = { .on_message = on_message,
						.filter = &relay_filter } };

	relay.noted = json_object();
	agent_peer_run(&relay.peer);
}
