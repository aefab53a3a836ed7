/*
 * A CLI sends its whole conversation with each call. So that the channel and the ledger hold each
 * message once, a raw request may give only its `changes` to a body that the adapter still has.
 */
#pragma once

#include "common/fail.h"
#include "common/value.h"

#define BODIES_MAX 16

/*
 * From the arguments of model.complete. `held` maps names to a run's recent bodies; -ESTALE means
 * that `after` is not among them, or that the changes do not fit it.
 */
int body_build(json_t *held, json_t *args, json_t **body, struct error *err);
/* Keeps the body that was built from `args`, and returns its name. */
json_t *body_hold(json_t *held, json_t *args, json_t *body);
