/* A run's changes, held apart from the workspace until the user releases them. */
#pragma once

#include "cli/session/session.h"

/* Before the processes start. Sets `session->staged`. */
int stage_open(struct session *session, json_t *jail, json_t *runner_flags, struct error *err);
int stage_opened(struct session *session, struct error *err);
/* Once the jail has gone. */
int stage_close(struct session *session, struct error *err);

/* For artifact.release, in request.c. */
void stage_describe(struct session *session, const char *id, json_t *args, struct buf *out);
json_t *stage_release(struct session *session, const char *id, json_t *args);

int stage_fork(const char *from, const char *to, struct error *err);
bool stage_pending(const char *run);
void stage_remove(const char *run);
