/* A run of EZAF's own agent, shown as it goes. */
#pragma once

#include "cli/config/options.h"
#include "cli/session/session.h"
#include "cli/term/display.h"
#include "cli/term/prompt.h"

struct conversation {
	struct session session;
	struct display display;
	struct prompt *prompt; /* NULL unless the user can answer */
};

/* After a failure too, conversation_end() is due. */
int conversation_open(struct conversation *conversation, struct options *options,
		      struct model *model, const char *task, struct ledger_view *resumes,
		      bool turn_follows);
/* Gives the agent a message, if any, and waits until it has finished. Returns whether all went
 * well. */
bool conversation_turn(struct conversation *conversation, const char *text);
/* Returns the exit code. */
int conversation_end(struct conversation *conversation, bool done);

/* All of it, going on from `resumes` unless that is NULL. Returns the exit code. */
int conversation_run(struct options *options, struct ledger_view *resumes);
