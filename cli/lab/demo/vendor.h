/* A stand-in for a vendor, on loopback, in a child of `ezaf`. It speaks the anthropic format. */
#pragma once

#include <sys/types.h>

#include "common/fail.h"
#include "common/value.h"

/*
 * Decides the answer to one request. It is a map of `text` and `calls` (each a `name` and an
 * `input`) for a reply, or of `status`, `body` and perhaps `location` for anything else.
 */
typedef json_t *vendor_script(json_t *request, const char *key, uint16_t port, void *context);

struct scripted_vendor {
	vendor_script *script;
	void *context;
	int word_ms; /* the pause after each word of a reply */

	pid_t pid;
	uint16_t port;
};

int scripted_vendor_start(struct scripted_vendor *vendor, struct error *err);
void scripted_vendor_stop(struct scripted_vendor *vendor);
/* A socket of `type` on a free port of 127.0.0.1, listening if it is a stream. */
int loopback_socket(int type, uint16_t *port, struct error *err);
