/* What every program with the agent role does: dial the router, confine itself, and loop. */
#pragma once

#include <linux/filter.h>

#include "proto/channel.h"

struct agent_peer {
	struct event_base *base;
	struct identity identity;
	struct channel *channel;
	char *run;                       /* NULL until the router has named it */
	const struct sock_fprog *filter; /* or NULL for an agent's */
	void (*on_message)(struct agent_peer *peer, const struct message *message);
};

/* The pipe that gives this process its identity, or -1 if it makes one up. */
extern int agent_identity_fd;

/* Returns when the router has gone. */
void agent_peer_run(struct agent_peer *peer);
void agent_peer_send(struct agent_peer *peer, enum message_type type, const char *id, json_t *body);
int agent_confine(struct error *err);
