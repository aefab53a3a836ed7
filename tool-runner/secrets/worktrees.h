/*
 * A repository keeps each linked worktree's HEAD, index and reflog in worktrees/NAME, and git
 * deletes that folder once the worktree's path leads nowhere. In the jail most paths do. So the
 * finder has such folders made read-only. They stay visible, since they tell `git gc` which objects
 * are in use.
 */
#pragma once

#include "tool-runner/jail/plan.h"

struct worktrees {
	const struct plan *plan;
	json_t *judged; /* by folder: when its pointer to the worktree was written */
	json_t *to_pin; /* folders whose worktree the jail cannot see */
};

/* Adds to `to_pin` for the worktrees that are new, or have moved, since the last look. */
void worktrees_look(struct worktrees *worktrees);
