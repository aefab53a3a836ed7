/* What a raw request may hold, in each format. docs/gateway.md lists the same for its readers. */
#pragma once

#include "model-adapter/allowlist.h"

struct allowed {
	const struct shape *body;
	bool any_case;       /* as in struct allowlist */
	const char *headers; /* separated by spaces */
	/* Sets what is not the caller's to choose. Returns whether that adds an event of usage. */
	bool (*settle)(json_t *body, const char *model, bool streams, bool counts);
	/* The names of the limit on a reply's tokens, the usual one first, and what holds them. */
	const char *limits[2], *limits_in;
};

extern const struct allowed anthropic_allowed, gemini_allowed, openai_allowed, openai_chat_allowed;
