/*
 * The stage of a run whose runner has a checkout of its own. It has no tree, but the bundle that
 * the runner returned, which is as hostile as any other.
 */
#pragma once

#include "cli/session/session.h"
#include "cli/stage/store.h"

/* Whether the run is about to ask for such a runner by name. */
bool remote_bundle_is_expected(const struct session *session);
/* Fails for a run that had one, since the copy that it worked on is gone. */
int remote_bundle_check_can_go_on(const char *run, struct error *err);
/* Once the run has opened. */
int remote_bundle_await(struct session *session, struct error *err);
/* Once it has ended. */
int remote_bundle_keep(struct session *session, struct error *err);
int remote_bundle_read(const struct store *store, struct changes *changes, struct error *err);
/* Takes what was released out of the bundle. */
int remote_bundle_advance(const struct store *store, const struct changes *released,
			  struct error *err);
