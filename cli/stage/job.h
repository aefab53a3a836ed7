/*
 * Runs a part of git.sh in a jail. Git runs what a repository tells it to, and parses what a jail
 * or a bundle's author wrote, so it never runs outside one.
 */
#pragma once

#include "cli/stage/tree.h"

struct job {
	char *scratch;
	int dir; /* for its input and output */
};

#define autojob __attribute__((cleanup(job_free)))

int job_init(struct job *job, struct error *err);
void job_free(struct job *job);
/*
 * Takes over `flags`, which are those of `ezaf exec`, and `words`, a function's name and its
 * arguments. The workspace is the job's folder, unless `workspace` names another.
 */
int job_run(struct job *job, const char *workspace, json_t *flags, json_t *words,
	    struct error *err);
int job_put(struct job *job, const char *name, const void *data, size_t len, struct error *err);
int job_get(struct job *job, const char *name, struct buf *out, struct error *err);
