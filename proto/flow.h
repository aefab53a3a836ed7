/*
 * Flow control for one direction of one effect. The producer may have FLOW_WINDOW bytes under
 * way, and the consumer returns credit as it disposes of them. Both ends, and whoever relays
 * between them, keep the same count. A message also costs a fixed sum, so that a flood of tiny
 * ones holds no more memory than a few large ones.
 */
#pragma once

#include "common/fail.h"
#include "proto/bounds.h"

#define FLOW_WINDOW (512 * KiB)
#define FLOW_MESSAGE_COST ((size_t)128)

struct flow {
	size_t under_way;
	size_t consumed; /* the consumer's: disposed of, but not yet returned as credit */
};

/* How many bytes the next message may carry. */
size_t flow_room(const struct flow *flow);
/* Counts a message of `len` bytes. Fails if there was no room for it. */
int flow_spend(struct flow *flow, size_t len, struct error *err);
/* Counts credit, and returns how much of it counted: no more than was under way. */
size_t flow_credit(struct flow *flow, size_t bytes);
/* The consumer disposed of a message of `len` bytes. Returns the credit to send now, often 0. */
size_t flow_consume(struct flow *flow, size_t len);
