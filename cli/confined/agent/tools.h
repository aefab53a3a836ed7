/* The agent's tools. Each stands for one effect. */
#pragma once

#include "proto/schema.h"

struct tool {
	const char *name, *description, *effect;
	bool alone; /* it does not run beside other calls */
	struct parameter {
		struct field field;
		const char *description;
	} parameters[5];
	/* Makes the effect's arguments of the call's, in place. */
	void (*prepare)(json_t *args);
	/* Adds to what the command printed, if anything. */
	void (*answer)(struct buf *out, json_t *args, json_t *value);
};

/* What decides which tools a run has. */
struct toolbox {
	json_t *settings; /* the header, or the latest `resume` record */
	json_t *mcp;      /* by the model's name for it: a server's tool, with `server` added */
	bool lent; /* to another agent, which has a user, delegates and prefixes of its own */
};

json_t *tools_declare(const struct toolbox *toolbox);
/* Whether it is there, offered or not. */
bool tools_have(const struct toolbox *toolbox, const char *name);
/* From a server's listing. */
void tools_add_mcp(struct toolbox *toolbox, const char *server, json_t *tool);
/* Finds the tool, and fills in its effect's arguments. NULL, with the reason, if it cannot run. */
const struct tool *tools_take_call(const struct toolbox *toolbox, const char *name, json_t *input,
				   json_t *args, struct error *err);
