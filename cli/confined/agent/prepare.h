/* What the agent finds out before it first asks the model: the project's rules, and MCP tools. */
#pragma once

#include "cli/confined/agent/tools.h"
#include "proto/agent.h"
#include "proto/record.h"

struct preparation {
	struct header_record
		header; /* or the latest `resume` record. The toolbox borrows from it */
	struct toolbox toolbox;
	struct buf system;     /* the prompt */
	json_t *open_requests; /* their arguments, by id */
};

/* Starts afresh. */
void preparation_reset(struct preparation *prep, const struct header_record *header);
/* Appends the requests to `actions`. */
void preparation_request(struct preparation *prep, json_t *actions);
/* Returns whether that was the last result that it waited for. */
bool preparation_take_result(struct preparation *prep, const char *id, json_t *value);
void preparation_deinit(struct preparation *prep);
