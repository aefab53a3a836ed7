/* Decides which of the paths that a walk has noticed are hidden, and collects the findings. */
#pragma once

#include "tool-runner/jail/plan.h"
#include "tool-runner/secrets/values.h"
#include "tool-runner/secrets/walk.h"

struct judge {
	const struct plan *plan;
	struct secret_kinds kinds;
	struct walk walk;
	struct values values;

	json_t *judged;   /* by path: its stamp at that time */
	json_t *hidden;   /* by path: what was hidden once stays so for the whole run */
	json_t *made;     /* the versions of files that the jail made itself */
	json_t *findings; /* as in notice.h, and not yet sent */
	json_t *to_cover; /* paths */
	bool started;
	size_t inspected; /* bytes */
};

/* Walks the workspace, and decides all that is there. */
void judge_start(struct judge *judge, const struct plan *plan);
/* Notices all that has changed. */
void judge_look(struct judge *judge);
/* Takes each noticed file whose name is in `writes` to be the jail's own, until it changes. */
void judge_credit_jail(struct judge *judge, const char *writes);
/* Decides what was noticed or, without `all`, only what has taken a hidden file's place. */
void judge_decide(struct judge *judge, bool all);
