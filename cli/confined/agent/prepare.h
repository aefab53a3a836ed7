/* What the agent finds out before it first asks the model: the project's rules, and MCP tools. */
#pragma once

#include "cli/confined/agent/tools.h"
#include "proto/agent.h"

struct briefing {
	struct toolbox toolbox;
	struct buf system;
	json_t *pending; /* by id: the requests that are still open */
};

/* Starts afresh from a header or a `resume` record. */
void briefing_reset(struct briefing *briefing, json_t *settings);
/* Appends the requests to `actions`. */
void briefing_request(struct briefing *briefing, json_t *actions);
/* Returns whether that was the last result that it waited for. */
bool briefing_take_result(struct briefing *briefing, json_t *record);
void briefing_deinit(struct briefing *briefing);
