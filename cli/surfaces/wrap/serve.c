#include "cli/surfaces/wrap/serve.h"

#include "cli/surfaces/protocols.h"
#include "cli/surfaces/wrap/profile.h"

static const struct service {
	const char *name;
	uint16_t port;
	const struct protocol *protocol;
} services[] = {
	{ "mcp", PORT_MCP, &mcp_protocol },
	{ "hook", PORT_HOOK, &hook_protocol },
	{ "codex", PORT_CODEX, &codex_protocol },
};

static void on_opened(struct desk *desk)
{
	callers_on_port(desk, PORT_VENDOR, &vendor_protocol);
	FOR_EACH(service, services)
		if (profile_lists(desk->settings, "serves", service->name))
			callers_on_port(desk, service->port, service->protocol);
	agent_peer_send(&desk->peer, MSG_YIELD, "", map_of("outcome", val_str(OUTCOME_READY)));
}

static void serve(void *settings)
{
	static struct desk desk = { .opened = on_opened };

	desk.settings = settings;
	desk_run(&desk);
}

const struct agent_program wrap_desk_program = { serve };
