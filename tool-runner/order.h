/*
 * The broker's order to the spawner for one jail.
 *
 * Whoever starts a runner for one run can say which jail that will be, so that it is built while
 * the router is still starting. Nothing runs in it until the router asks for exactly the same.
 */
#pragma once

#include "tool-runner/shapes.h"

struct order {
	struct jail_request *request; /* NULL if there is no order */
	int warden, init;             /* the broker's ends of their sockets */
};

/* For the body of an `open` message. Takes `early`, which may be NULL, if that is the same. */
int order_place(struct order *order, struct order *early, int spawner, json_t *open,
		struct error *err);
/* A jail whose sockets are closed is killed. */
void order_deinit(struct order *order);
#define autoorder __attribute__((cleanup(order_deinit)))
