/* Where a run's changes go: to the workspace, to a stage, or to a runner's own checkout. */
#pragma once

#include "cli/session/session.h"

/* Before the processes start. Sets `session->backend` and `session->staged`. */
int workspace_prepare(struct session *session, json_t *jail, json_t *runner_flags,
		      struct error *err);
int workspace_opened(struct session *session, struct error *err);
/* Once the jail has gone. */
int workspace_close(struct session *session, struct error *err);

/* For artifact.release: what the user is shown, and then the result of applying exactly that. */
void workspace_describe_release(struct session *session, const char *id, json_t *args,
				struct buf *out);
json_t *workspace_release(struct session *session, const char *id, json_t *args);

/* Appends a run's unreleased changes as a patch, without known secrets. */
int workspace_changes(const char *run, struct buf *patch, struct error *err);
/* Gives the run `to` a copy of what `from` has staged. */
int workspace_snapshot(const char *from, const char *to, struct error *err);
void workspace_discard(const char *run);
