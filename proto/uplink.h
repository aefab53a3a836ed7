/* A handler's channel to the router, as whoever started it has arranged. */
#pragma once

#include "common/flags.h"
#include "proto/channel.h"

/* clang-format off */
#define UPLINK_FLAGS(F) \
	F(COUNT, router_fd, "router-fd", "N", "an inherited socket to the router") \
	F(COUNT, identity_fd, "identity-fd", "N", \
	  "a pipe that gives its identity; at its end, take no new run")
/* clang-format on */
FLAGS(uplink_flags, UPLINK_FLAGS);

/* Reads an identity from `fd`, or with -1 makes one up. */
void identity_obtain(struct identity *identity, int fd);
/* `status` is what a service says of itself. It is taken over, and may be NULL. */
struct channel *uplink_open(struct event_base *base, json_t *given, struct identity *identity,
			    const struct channel_ops *ops, void *context, json_t *status);
