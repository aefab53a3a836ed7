/* What `ezaf` and its relay say to each other, as datagrams of one shape. */
#pragma once

#include "common/fail.h"

/* In the jail, and above the ports that the kernel hands out. */
#define PROXY_PORT 61080

struct control {
	enum control_kind {
		/* To the relay. */
		CONTROL_PUBLISH, /* comes with a listening socket, whose clients go to `port` */
		CONTROL_OPEN_PROXY,
		CONTROL_CLOSE_PROXY,
		/* From it. */
		CONTROL_DONE, /* the proxy listens, or is gone with all its connections */
		CONTROL_FAILED,
		CONTROL_NOTE, /* for the user */
	} kind;
	uint16_t port;
	struct error message;
};
