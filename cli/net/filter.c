/* The relay's syscalls: an agent's, and those for the listening sockets that it is handed. */
#include "common/filter.h"

static const struct filter_rule relay[] = {
	{ "accept4 setsockopt sendmsg recvmsg", ALLOW },
	{ 0 },
};

const struct filter filters[] = {
	{ "relay_filter", SCMP_ACT_KILL_PROCESS, { rules_event_loop, rules_no_files, relay } },
	{ 0 },
};
