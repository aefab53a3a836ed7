/* Between the protocol's maps and the structs that the spawner and wardens deal in. */
#pragma once

#include "proto/message.h"
#include "tool-runner/privsep.h"

int request_from_open(struct jail_request *request, const struct open_message *open,
		      struct error *err);
/* Fails if a layer in the list `required` is not in force. */
int check_required_layers(json_t *required, const struct jail_state *state, struct error *err);
json_t *describe_layers(const struct jail_state *state);
json_t *describe_limits(const struct jail_limits *limits, const struct jail_state *state);
json_t *describe_denial(const struct denial *denial);
