/* The runner's face to the router: one jail for each run, any number of runs. */
#pragma once

#include "proto/uplink.h"
#include "tool-runner/spawner_client.h"

struct broker {
	struct event_base *base;
	struct identity identity;
	struct channel *router;
	int spawner;
	struct spawned_jail early; /* for the first run, before the router has asked */
	int checkout_server;       /* of its checkout, or -1 */
	json_t *required;          /* layers, or NULL */
	LIST_HEAD(, jail) jails;
};

/* Starts serving the router that the flags in `given` lead to. The loop stops when that closes. */
void broker_serve(struct broker *broker, json_t *given, const char *checkout);
/* Lets go of every jail and of the spawner, which makes them end. */
void broker_stop(struct broker *broker);
/* Leaves the broker its descriptors, and the right to make socket pairs. */
int broker_confine(struct error *err);
