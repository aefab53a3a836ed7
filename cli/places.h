/* Where the user's own files are. The caller frees what is not const. */
#pragma once

#include "common/fail.h"

const char *place_home(void);
/* $XDG_CONFIG_HOME. */
char *place_config(void);
/* $XDG_STATE_HOME/ezaf. */
char *place_state(void);

/* A new run's id. Ids sort by time. */
char *run_id_new(void);
/* Opens `*path`, which must be new or empty; if that is NULL, sets it to the default for `run`. */
int ledger_create(const char *run, char **path, struct error *err);
/* The ledger for a path, a run's id or the start of one; for NULL, the latest. */
int ledger_find(const char *run, char **path, struct error *err);
