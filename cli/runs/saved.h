/*
 * The flags that a run was started with, for its continuations. They are kept in the user's own
 * state and not in the ledger, which may come from anyone: no ledger can choose a key, an endpoint
 * or a mount.
 */
#pragma once

#include "common/value.h"

#define SAVED_SUFFIX ".options"
/* What the user typed, and what was restored, before the config was added. */
#define OPTION_GIVEN "given"

char *saved_folder(void);
/* A run can do without, so a failure is not one. `base_url` is the one in use, or NULL. */
void saved_store(const char *run, json_t *options, const char *ledger, const char *base_url);
/* Has `flags`, and perhaps `ledger` and `base_url`. NULL if there is none. */
json_t *saved_load(const char *run);
void saved_remove(const char *run);
