/* `ezaf`'s own side of its relay. */
#pragma once

#include "cli/session/session.h"
#include "cli/term/screen.h"

#define PUBLISHED_MAX 32

struct network {
	struct session *session;
	int control;
	struct published {
		int fd;
		uint16_t outside, inside;
	} ports[PUBLISHED_MAX];
	size_t port_count;

	struct event *readable, *retry;
	json_t *answer; /* the relay's: true, or why it failed */
	bool proxy_open, setting_up;
	struct screen screen; /* for the setup's output */
};
