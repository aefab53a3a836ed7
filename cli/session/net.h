/* The ways across a jail's loopback: --setup with its --allow-host grants, and --publish. */
#pragma once

#include "cli/config/options.h"
#include "cli/session/session.h"

/* With `one_command`, the grants may go to the command that `exec` runs. */
int net_check_options(struct options *options, bool one_command, struct error *err);
/* Before the processes start. Fills in what `session->launch` needs for the fetcher and relay. */
int net_prepare(struct session *session, struct error *err);
/* Once the run is open, and before the agent is let in. */
int net_setup(struct session *session, struct error *err);
/* The variables that lead a command to the proxy while that is open, or NULL. */
json_t *net_proxy_env(const struct session *session);
/* Shows output if it is that of a setup command, and returns whether it was. */
bool net_show_setup(const struct session *session, const char *text, size_t len);
