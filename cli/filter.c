/* The syscalls of an agent: it computes, and uses the descriptors that it was given. */
#include "common/filter.h"

const struct filter filters[] = {
	{ "agent_filter", SCMP_ACT_KILL_PROCESS, { rules_event_loop, rules_no_files } },
	{ 0 },
};
