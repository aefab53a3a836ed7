/*
 * A run opens once each of its handlers has, and ends once each has ended it or is gone. Whatever
 * goes wrong ends only the run that it belongs to.
 */
#pragma once

#include "router/router.h"

struct run *run_find(struct router *router, const char *id);
bool run_includes(const struct run *run, const struct peer *peer);
struct peer *run_handler_for(struct run *run, const char *effect);

int run_on_open(struct peer *peer, struct run *run, const struct message *message,
		struct error *err);
int run_on_opened(struct peer *peer, struct run *run, const struct message *message,
		  struct error *err);
int run_on_failed(struct peer *peer, struct run *run, const struct message *message,
		  struct error *err);
int run_on_turn(struct peer *peer, struct run *run, const struct message *message,
		struct error *err);
int run_on_interrupt(struct peer *peer, struct run *run, const struct message *message,
		     struct error *err);
int run_on_yield(struct peer *peer, struct run *run, const struct message *message,
		 struct error *err);
int run_on_end(struct peer *peer, struct run *run, const struct message *message,
	       struct error *err);
int run_on_ended(struct peer *peer, struct run *run, const struct message *message,
		 struct error *err);

/* Starts to end a run because EZAF itself failed. The run is freed later, from the loop. */
void run_abort(struct run *run, const char *format, ...) PRINTF(2);
void run_forget_peer(struct run *run, const struct peer *peer);
/* Leaves the loop once there is no run, and no user who could open one. */
void router_stop_if_idle(struct router *router);
