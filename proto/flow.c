#include "proto/flow.h"

size_t flow_room(const struct flow *flow)
{
	size_t taken = flow->under_way + FLOW_MESSAGE_COST;

	return taken >= FLOW_WINDOW ? 0 : MIN(FLOW_WINDOW - taken, CHUNK_MAX);
}

int flow_spend(struct flow *flow, size_t len, struct error *err)
{
	if (flow->under_way + len + FLOW_MESSAGE_COST > FLOW_WINDOW)
		return fail(err, -ENOBUFS, "it sent more data than it had credit for");
	flow->under_way += len + FLOW_MESSAGE_COST;
	return 0;
}

size_t flow_credit(struct flow *flow, size_t bytes)
{
	bytes = MIN(bytes, flow->under_way);
	flow->under_way -= bytes;
	return bytes;
}

size_t flow_consume(struct flow *flow, size_t len)
{
	flow->consumed += len + FLOW_MESSAGE_COST;
	if (flow->consumed < FLOW_WINDOW / 4)
		return 0;
	flow_credit(flow, flow->consumed);
	return steal_as(flow->consumed, 0);
}
