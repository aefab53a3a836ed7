/*
 * The relay is the confined child of `ezaf` that reads what crosses the jail's loopback. It has no
 * network of its own: it asks the router for each connection, as an effect.
 */
#pragma once

#include "cli/agent/peer.h"
#include "cli/net/control.h"
#include "proto/duct.h"

struct relay {
	struct agent_peer peer; /* first, so that one is the other */
	LIST_HEAD(, leg) legs;
	uint64_t requests;
	json_t *noted; /* what the user has been told */

	bool proxy_open, proxy_ready;
	LIST_HEAD(, passage) passages;
	LIST_HEAD(, door) doors;
	size_t passage_count, visit_count;
};

/* One effect that carries a connection. */
struct leg {
	struct duct *duct;
	/* Something came for it. `event` may be NULL. It may be freed here, unless it is open. */
	void (*moved)(void *context, const char *event);
	void *context;

	LIST_ENTRY(leg) link;
	char id[32];
	bool open, cancelled;
	json_t *result; /* for the owner to free */
};

/* Its socket to `ezaf` follows that to the router. */
#define RELAY_CONTROL_FD (AGENT_FD + 1)
void relay_main(void *unused);
void relay_tell(enum control_kind kind, const char *text);
/* Tells the user, unless it has done so before. */
void relay_note(struct relay *relay, const char *text);

/* Takes `args` over. */
void leg_request(struct leg *leg, struct relay *relay, const char *effect, json_t *args);
/* Does nothing unless it is open. */
void leg_cancel(struct leg *leg);
/* Whether it has a result that is not `ok`. */
bool leg_failed(const struct leg *leg);
