/* Runs on a runner that shares no files with its users, and has a checkout of its own. */
#pragma once

#include "router/router.h"

/* Where the run's runner has its checkout, or NULL. */
const char *checkout_of(struct run *run);
/* Puts the checkout in place of the workspace that the user named, if the user may have it. */
int checkout_adopt(struct run *run, struct error *err);
/* Passes on a part of the bundle with the run's changes. */
int checkout_on_part(struct peer *runner, struct run *run, const struct inspect_message *inspect,
		     struct error *err);
/* The runner has ended the run. If `ended` is NULL, it never did, and the bundle does not count. */
void checkout_finish(struct run *run, const struct ended_message *ended);
