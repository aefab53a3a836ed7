/*
 * What a wrapped CLI can speak to its gateway, and where. The ports are above the kernel's range.
 */
#pragma once

#include "cli/confined/protocol_server.h"

enum {
	PORT_VENDOR = 61081,
	PORT_MCP,
	PORT_HOOK,
	PORT_CODEX,
};

extern const struct protocol vendor_protocol, mcp_protocol, hook_protocol, codex_protocol;

/* Inside the UI jail: joins stdin and stdout to a port there. Returns the exit code. */
int dial_and_pass(int64_t port);
/* Returns a connected socket. */
int dial(int64_t port, struct error *err);
