/* mcp.call: a call to an MCP server in the jail, its progress, its timeout, and its result. */
#pragma once

#include "tool-runner/init/init.h"

/* Takes the servers' declarations from the run's `jail` settings. */
void mcp_open(struct init *init, json_t *jail);
void mcp_start(struct init *init, const struct message *message);
void mcp_on_credit(struct init *init, const struct message *message);
void mcp_on_cancel(struct init *init, const struct message *message);
/* Gives each open call a result, and stops the servers. */
void mcp_end(struct init *init);
