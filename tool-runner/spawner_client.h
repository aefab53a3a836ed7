/*
 * The broker's side of asking the spawner for a jail.
 *
 * Whoever starts a runner for one run can say which jail that will be, so that it is built while
 * the router is still starting. Nothing runs in it until the router asks for exactly the same.
 */
#pragma once

#include "proto/message.h"
#include "tool-runner/privsep.h"

struct spawned_jail {
	struct jail_request *request; /* NULL if there is none */
	int warden, init;             /* the broker's ends of their sockets */
};

/* Takes `early`, which may be NULL, in place of a new jail if it is the same. */
int spawn_jail(struct spawned_jail *jail, struct spawned_jail *early, int spawner,
	       const struct open_message *open, struct error *err);
/* A jail whose sockets are closed is killed. */
void spawned_jail_deinit(struct spawned_jail *jail);
#define autospawned __attribute__((cleanup(spawned_jail_deinit)))
