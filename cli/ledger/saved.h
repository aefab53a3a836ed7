/*
 * The flags that a run was started with, for its continuations. They are kept in the user's own
 * state and not in the ledger, which may come from anyone: no ledger can choose a key, an endpoint
 * or a mount.
 */
#pragma once

#include "cli/session/session.h"

#define SAVED_SUFFIX ".options"
/* What the user typed, and what was restored, before the config was added. */
#define OPTION_GIVEN "given"

char *saved_folder(void);
/* Returns a negative errno. */
int saved_store(const struct session *session);
/* What a ledger's settings must hash to, to be those that were saved. */
json_t *saved_seal(const char *workspace, json_t *policy);
/* Has `flags` and `seal`, and perhaps `ledger` and `base_url`. NULL if there is none. */
json_t *saved_load(const char *run);
/* Fills in the service that a run went to, if any. `run` is as for ledger_find(). */
void saved_recall_service(const char *run, json_t *options);
void saved_remove(const char *run);
