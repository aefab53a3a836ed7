/* What a service and its peers say of themselves. */
#pragma once

#include "router/router.h"

/* Sends a user or the operator what it may know. If `brief`, that is without users and runs. */
void status_tell(struct peer *peer, bool brief);
/* Lets go of each handler that is draining, and has no run left. */
void status_dismiss_drained(struct router *router);

message_fn status_on_status;
