/* The little that the gateway knows of each vendor's format. The adapter knows the rest. */
#pragma once

#include "common/value.h"

struct dialect {
	const char *format;
	const char *turns;      /* the body's list of what has been said */
	const char *headers[3]; /* that the adapter is offered; ends with NULL */
	json_t *(*error)(int status, const char *message);
	bool (*is_models)(json_t *turn);
	/* Adds the results of tools that a turn holds: see observe_answers(). */
	void (*add_answers)(json_t *answers, json_t *turn);
};

extern const struct dialect anthropic_dialect, gemini_dialect, openai_dialect, openai_chat_dialect;

/* The names of the tools that a body offers, wherever it declares them. */
json_t *dialect_tools(const struct dialect *dialect, json_t *body);
/* The results of tools in the turns that follow the model's last, or the first `seen`. */
json_t *dialect_answers(const struct dialect *dialect, json_t *body, size_t seen);
