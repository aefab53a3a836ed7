/* Between `ezaf` and ezaf-agent, which parses all that a model, a CLI or a client sends. */
#pragma once

#include <fnmatch.h>

#include "proto/schema.h"

/* The ids of the agent's own requests start so: for a summary, and for an MCP server's tools. */
#define SUMMARY_ID "summary-"
#define LISTING_ID "tools-"
/* Starts the answer to a tool call that the agent refused. */
#define NOT_RUN "The tool call was not run"
/* What the role `wrap` yields once the CLI can call. */
#define OUTCOME_READY "ready"

/* Where it listens in a UI jail. The ports are above the kernel's range. */
enum {
	PORT_VENDOR = 61081,
	PORT_MCP,
	PORT_HOOK,
	PORT_CODEX,
};

/* clang-format off */
/* What the roles `mcp` and `wrap` are told of their run. */
#define AGENT_SETTINGS(F) \
	F(STRING, workspace) \
	F(STRING, mode) \
	F(STRING, model) \
	F(MAP, policy) \
	F(BOOL, staged) \
	F(BOOL, route) \
	F(MAP, profile) \
	F(STRINGS, serves)
SCHEMA(agent_settings, AGENT_SETTINGS);
/* clang-format on */

/* Whether `word`, which may be NULL, matches one of a profile's list of shell patterns. */
static inline bool list_matches(json_t *patterns, const char *word)
{
	FOR_ITEMS(pattern, patterns)
		if (word && fnmatch(json_string_value(pattern) ?: "", word, 0) == 0)
			return true;
	return false;
}
