/* The folders in a `jail.stage`, which a jail gets in place of the real ones. */
#pragma once

#define STAGE_WORK "work"
/* The repository of a linked worktree or a submodule, which lies outside the workspace. */
#define STAGE_GIT "git"

/* Beside the `jail.stage`. While either is there, the run has changes to release. */
#define STAGE_BASE "base"
#define STAGE_REMOTE_BUNDLE "returned"
