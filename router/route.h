/* An effect's way from its request, past the policy, to its one result. */
#pragma once

#include "router/router.h"

int route_on_request(struct peer *peer, struct run *run, const struct message *message,
		     struct error *err);
int route_on_input(struct peer *peer, struct run *run, const struct message *message,
		   struct error *err);
int route_on_cancel(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err);
int route_on_credit(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err);
int route_on_output(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err);
int route_on_result(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err);
int route_on_denial(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err);

void route_cancel_agent_effects(struct run *run);
/* Answers for a handler that will not: whether its effects happened is unknown. */
void route_abandon_handler(struct run *run, const struct peer *handler, const char *reason);
/* Sends nothing more to a requester that is gone. */
void route_forget_client(struct run *run, const struct peer *client);
