/* Where the user's own files are. The caller frees what is not const. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

const char *place_home(void);
/* $XDG_CONFIG_HOME. */
char *place_config(void);
/* $XDG_STATE_HOME/ezaf. */
char *place_state(void);

/* Where ledgers are made. */
char *place_runs(void);

bool passes_through_any(const char *path, json_t *folders);
/* The user's PATH, less what is relative or goes by way of one of `dirs`. It may be empty. */
char *place_path_outside(json_t *dirs);

/* A new run's id. Ids sort by time. */
char *run_id_new(void);
/* Opens `*path`, which must be new or empty; if that is NULL, sets it to the default for `run`. */
int ledger_create(const char *run, char **path, struct error *err);
/* The ids of the user's runs, oldest first. A delegate's is its parent's, a hyphen and a number. */
json_t *runs_list(void);
bool run_is_delegate(const char *id);
/* Where the ledger of the user's run of that id is, if there is one. */
char *ledger_of(const char *id);
/* The ledger for a path, a run's id or the start of one; for NULL, the latest. */
int ledger_find(const char *run, char **path, struct error *err);
