/* The ways across a jail's loopback: --setup with its --allow-host grants, and --publish. */
#pragma once

#include "cli/session.h"

int net_check_options(json_t *options, struct error *err);
/* Before the processes start. Fills in what `session->launch` needs for the relay. */
int net_prepare(struct session *session, struct error *err);
/* Once the run is open, and before the agent is let in. */
int net_setup(struct session *session, struct error *err);
