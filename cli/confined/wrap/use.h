/*
 * One call of a CLI's own tool, from when the model or the hook first tells of it until its answer
 * is seen. They may tell in either order, and it is recorded once.
 */
#pragma once

#include "cli/confined/protocol_server.h"

enum witness {
	BY_MODEL,
	BY_HOOK,
	WITNESS_COUNT,
};

struct use {
	LIST_ENTRY(use) link;
	struct protocol_server *protocol_server;
	json_t *call;     /* `name` and `input`; `id`, if it has one */
	json_t *requests; /* the effects that it amounts to */
	bool reported[WITNESS_COUNT];
	struct part *parts; /* one for each, once they are requested */
	size_t open, undecided;
	bool over; /* it only waits for them to close */

	/* Who waits for the policy: for the input to go ahead with, or else why not. */
	void (*decided)(void *asker, json_t *input, const char *refusal);
	void *asker;
	json_t *granted; /* that input, so far */
	char token[24];  /* if not empty, its command waits to be run in the tool jail */
};

/* The one that the other witness has told of, or else a new one. */
struct use *use_note(struct protocol_server *protocol_server, json_t *call, enum witness witness);
/* Records it as something that happens, whatever the policy says. */
void use_observe(struct use *use);
/* Puts it to the policy. */
void use_ask(struct use *use);
/* The asker has gone. */
void use_withdraw(struct use *use);
/* Closes the call that `answer` belongs to, if there is one: see observe_answers(). */
void use_answer(struct protocol_server *protocol_server, json_t *answer, enum witness witness);
