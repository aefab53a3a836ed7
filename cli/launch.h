/* Starts the router and its peers over socket pairs. Each ends when its socket closes. */
#pragma once

#include <sys/types.h>

#include "cli/model.h"

/* A confined child of `ezaf` with the agent role. It has its socket on AGENT_FD. */
#define AGENT_FD 3
struct agent_program {
	void (*main)(void);
	bool has_stdio; /* otherwise it gets only its channel, and stderr for a last word */
	bool folds;     /* it reads the ledger's records, and live output goes to the user */
};

struct launch {
	const char *workspace;
	json_t *runner_flags;
	struct model *model;               /* or NULL */
	const struct agent_program *agent; /* or NULL */
	int ledger;

	pid_t children[4];
	size_t count;
};

/* Returns the user's socket to the router. */
int launch_start(struct launch *launch, struct error *err);
/* Waits for the children to end, and kills any that does not. */
void launch_finish(struct launch *launch);
/* Waits up to `ms` for a child to end, and kills it if it has not. Returns its wait status. */
int reap_or_kill(pid_t child, int ms);
