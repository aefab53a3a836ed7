/*
 * A CLI sends its whole conversation with each call. So that the channel and the ledger hold each
 * message once, a raw request may give only its `changes` to a body that the adapter still has.
 */
#pragma once

#include "proto/schema.h"

#define BODIES_MAX 16

/* The line of JSON that starts the stream "raw" of such a request. */
#define RAW_RESPONSE(F) F(MAYBE_COUNT, status) F(STRING_MAP, headers)
SCHEMA(raw_response, RAW_RESPONSE);

/*
 * From the arguments of model.complete. `held` maps names to a run's recent bodies; -ESTALE means
 * that `after` is not among them, or that the changes do not fit it.
 */
int body_build(json_t *held, json_t *args, json_t **body, struct error *err);
/* About how much memory a parsed value takes. */
size_t body_weight(json_t *value);
/* Holds `body`, and lets the oldest go if there are too many, or they weigh too much. */
void body_keep(json_t *held, const char *name, json_t *body);
/* Keeps the body that was built from `args`, and returns its name. */
json_t *body_hold(json_t *held, json_t *args, json_t *body);
