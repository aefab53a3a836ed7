/* A TCP socket joined to an effect stream. Each direction ends on its own, for a half-close. */
#pragma once

#include "proto/effect_stream.h"

struct socket_bridge {
	struct effect_stream stream;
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
void socket_bridge_attach(struct socket_bridge *bridge, struct event_base *base, int fd);
/* Moves on after effect_stream_receive(). Does nothing without a socket. */
void socket_bridge_pump(struct socket_bridge *bridge);
/* A connection that has not ended both ways is reset, so that a cut is not taken for an end. */
void socket_bridge_deinit(struct socket_bridge *bridge);
/* The handler's result, for what `done` was told. */
json_t *socket_bridge_result(int error);
