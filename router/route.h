/* Relays an effect's messages between its requester and its handler. */
#pragma once

#include "router/router.h"

message_fn route_on_request, route_on_input, route_on_cancel, route_on_credit, route_on_output,
	route_on_result, route_on_denial;
