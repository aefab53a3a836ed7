/*
 * One call of a CLI's own tool, from when the model or the hook first tells of it until its answer
 * is seen. They may tell in either order, and it is recorded once.
 */
#pragma once

#include "cli/surfaces/desk.h"

enum witness {
	BY_MODEL,
	BY_HOOK,
	WITNESS_COUNT,
};

struct use {
	LIST_ENTRY(use) link;
	struct desk *desk;
	json_t *call;    /* `name` and `input`; `id`, if it has one */
	json_t *request; /* or NULL, if the tool touches nothing */
	bool told[WITNESS_COUNT];
	struct errand *errand; /* while its effect is open */
	bool running;          /* so that effect waits for our answer */
	bool over;             /* it only waits for that effect to close */

	/* Who waits for the policy's decision: the arguments to go ahead with, or else a refusal.
	 */
	void (*decided)(void *asker, json_t *args, json_t *refusal);
	void *asker;
	char token[24]; /* if not empty, its command waits to be run in the tool jail */
};

/* The one that the other witness has told of, or else a new one. */
struct use *use_note(struct desk *desk, json_t *call, enum witness witness);
/* Records it as something that happens, whatever the policy says. */
void use_observe(struct use *use);
/* Puts it to the policy. */
void use_ask(struct use *use);
/* Closes the call that `answer` belongs to, if there is one: see observe_answers(). */
void use_answer(struct desk *desk, json_t *answer, enum witness witness);
