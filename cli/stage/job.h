/*
 * Has `ezaf` run a function of cli/remote/git.sh in a jail. Git runs what a repository tells it to,
 * and parses what a jail or a bundle's author wrote, so it never runs outside one.
 */
#pragma once

#include "cli/stage/tree.h"
#include "proto/stage.h"

/* In the order's `scratch`, beside STAGE_JOB: the contents of a bundle. */
#define SCRATCH_CONTENTS "contents"

/* Makes those two folders. A failure is reported by scratch_open(). */
void scratch_prepare(const struct stage_order *order);
/* NULL if there is none. */
char *scratch_path(const char *name);
/* Yields that folder, empty. A job is its folder, with its input and output in it. */
int scratch_open(const char *name, struct error *err);

/* `arguments` has one on each line. */
int job_run(int job, enum stage_ask function, const char *arguments, struct error *err);
int job_put(int job, const char *name, const void *data, size_t len, struct error *err);
int job_get(int job, const char *name, struct buf *out, struct error *err);
