/* Between the protocol's maps and the fixed shapes that the spawner and wardens deal in. */
#pragma once

#include "tool-runner/shapes.h"

/* From the body of an `open` message. */
int request_from_open(struct jail_request *request, json_t *open, struct error *err);
/* Fails if a layer that `open` requires is not in force. */
int check_required_layers(json_t *required, const struct jail_state *state, struct error *err);
json_t *describe_layers(const struct jail_state *state);
json_t *describe_limits(const struct jail_limits *limits, const struct jail_state *state);
json_t *describe_denial(const struct denial *denial);
