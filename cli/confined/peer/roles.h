/* What ezaf-agent can be. Each runs once it is confined, until the router has gone. */
#pragma once

#include "cli/confined/peer/peer.h"

/* EZAF's own agent: records in from its channel, actions out. */
void driver_main(const struct agent_start *start);
/* JSON Lines on stdin and stdout, to and from effects. */
void bridge_main(const struct agent_start *start);
/* An MCP server on stdin and stdout. */
void mcp_main(const struct agent_start *start);
/* A wrapped CLI's gateway, and the protocols that its settings' `serves` lists. */
void wrap_main(const struct agent_start *start);
/* Connections across the jail's loopback. */
void relay_main(const struct agent_start *start);
