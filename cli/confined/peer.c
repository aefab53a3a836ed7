#include "cli/confined/peer.h"

#include "cli/session/launch.h"
#include "common/confine.h"
#include "common/process.h"
#include "proto/uplink.h"

extern const struct sock_fprog agent_filter;

int agent_identity_fd = -1;

int agent_confine(struct error *err)
{
	return confine_completely(&agent_filter, err);
}

void agent_peer_send(struct agent_peer *peer, enum message_type type, const char *id, json_t *body)
{
	channel_send(peer->channel, type, peer->run, id, body);
}

static int on_message(void *context, const struct message *message, struct error *err)
{
	struct agent_peer *peer = context;

	peer->run = peer->run ?: xstrdup(message->run);
	peer->on_message(peer, message);
	return 0;
}

static void on_closed(void *context, const char *reason)
{
	struct agent_peer *peer = context;

	event_base_loopbreak(peer->base);
}

void agent_peer_run(struct agent_peer *peer)
{
	static const struct channel_ops ops = { on_message, on_closed };
	struct error err;

	identity_obtain(&peer->identity, agent_identity_fd);
	peer->base = loop_new(true);
	peer->channel = channel_new(peer->base, AGENT_FD, LINK_DIAL, &peer->identity, &ops, peer);
	if ((peer->filter ? confine_completely(peer->filter, &err) : agent_confine(&err)) < 0)
		die("%s", err.text);
	event_base_dispatch(peer->base);
}
