/* A workspace's own settings for a CLI, which are hidden from it because they can run commands. */
#pragma once

#include "cli/session/session.h"

struct covers {
	struct session *session;
	json_t *names;
	bool watched; /* so that the run fails if another takes the place of one that is hidden */
	int changes;
};

/* Has `jail` hide those that there are. */
int covers_prepare(struct covers *covers, json_t *jail, struct error *err);
/* Once the session is open. */
void covers_watch(struct covers *covers);
