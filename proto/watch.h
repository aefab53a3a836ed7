/*
 * Finds and removes known secrets, given only their fingerprints. This is a backstop and a signal
 * for grading, never the boundary: code that can read a secret can always re-encode it.
 */
#pragma once

#include "proto/fingerprint.h"

struct watch {
	struct needle *needles;
	size_t count;
	uint8_t starts[2][256]; /* by a needle's first and second byte: a bit that stands for it */
	json_t *labels;
};

typedef void watch_hit_fn(void *context, const char *label, const char *encoding);

int watch_add(struct watch *watch, json_t *fingerprint, struct error *err);
void watch_deinit(struct watch *watch);

/*
 * Appends `data` to `out` without its secrets, and calls `hit` for each. Returns how much it took.
 * Unless `last`, it stops before what may be the start of one: pass that again, with what follows.
 */
size_t watch_redact(const struct watch *watch, const char *data, size_t len, bool last,
		    struct buf *out, watch_hit_fn *hit, void *context);
/* A new reference to `value` without its secrets. */
json_t *watch_redact_value(const struct watch *watch, json_t *value, watch_hit_fn *hit,
			   void *context);
/* The label of a secret in `value`, or NULL. */
const char *watch_find(const struct watch *watch, json_t *value);
