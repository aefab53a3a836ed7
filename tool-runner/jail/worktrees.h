/* Keeps git from taking a worktree that the jail cannot see for one that has been deleted. */
#pragma once

#include "tool-runner/jail/plan.h"

/* In a jail whose folders are mounted and covered. The workspace has a repository. */
int worktrees_guard(const struct plan *plan, struct error *err);
