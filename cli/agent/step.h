/*
 * The agent. It does no I/O and reads no clock: its state is a fold of the ledger's records, and
 * what it wants done is returned as data. So the same records always give the same agent.
 */
#pragma once

#include "cli/agent/tools.h"

struct agent {
	enum {
		AGENT_PREPARING,
		AGENT_IDLE,
		AGENT_ASKING,
		AGENT_ACTING
	} phase;
	struct buf system;
	json_t *messages; /* the whole conversation */
	size_t held;      /* how many of them the adapter holds, */
	json_t *held_as;  /* under this name */
	int64_t requests; /* so far; the next one's id */
	char asking[24];  /* the id of the open model.complete */
	bool turn_waiting, interrupted;
	int cut_off;        /* replies in a row that hit the token limit */
	struct call *calls; /* of the last reply */
	size_t call_count;
	struct buf notes; /* denials that no open call caused */
};

/*
 * Moves the agent on by one record. Appends to `actions` the bodies of the messages to send: a
 * request has its "id" too, and a yield has none.
 */
void agent_step(struct agent *agent, json_t *record, json_t *actions);
void agent_deinit(struct agent *agent);
