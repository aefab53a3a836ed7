/* A TCP socket joined to a duct. Each direction ends on its own, as a half-close needs. */
#pragma once

#include "proto/duct.h"

struct conduit {
	struct duct duct;
	/* Both directions have ended, or the connection broke with that errno. This may free it. */
	void (*done)(void *context, int error);
	void *context;

	int fd; /* valid once `readable` is set */
	struct event *readable, *writable;
	bool shut;  /* nothing more is written to the socket */
	bool reset; /* a write was told so, and the kernel tells only once */
};

/* A socket that listens on 127.0.0.1 alone and does not block, or a negative errno. */
int listen_on_loopback(uint16_t port);

/* Takes over a connected socket that does not block. Input that came earlier is kept for it. */
void conduit_attach(struct conduit *conduit, struct event_base *base, int fd);
/* Moves on after duct_receive(). Does nothing without a socket. */
void conduit_pump(struct conduit *conduit);
/* A connection that has not ended both ways is reset, so that a cut is not taken for an end. */
void conduit_deinit(struct conduit *conduit);
/* The handler's result, for what `done` was told. */
json_t *conduit_result(int error);
