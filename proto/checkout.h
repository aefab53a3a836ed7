/*
 * A runner with a checkout of its own gives each run a copy, and returns the changes as a bundle.
 * Its broker can open no file, so a worker does that work:
 *
 *   broker to checkout server   a request, with a socket for a new worker
 *   worker to broker    a report, whose text is the stage to mount: see proto/stage.h
 *   broker to worker    a byte, once the jail is at rest
 *   worker to broker    a report with the bundle's descriptor, whose text says what was left out
 *
 * The worker is an ezaf-stage. When its socket closes, it saves all the changes on this host, since
 * nothing tells it whether they reached the user. The copy is then deleted.
 */
#pragma once

#include <limits.h>

#include "common/util.h"
#include "proto/bounds.h"

struct checkout_request {
	char run[RUN_ID_MAX + 1];
};

struct checkout_report {
	uint32_t failed; /* then the text is the reason */
	char text[PATH_MAX];
};

/* How long the runner keeps a run's changes. */
#define CHECKOUT_KEPT_DAYS 7
/* It travels without flow control, so it must be less than a peer may leave unread. */
#define REMOTE_BUNDLE_MAX (192 * MiB)
/* The `path` of an `inspect` message that carries the next part of it. */
#define REMOTE_BUNDLE_PATH ""
