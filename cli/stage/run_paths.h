/*
 * A staged run's workspace and ledger. They decide what a later ezaf-stage is given, so they are
 * kept outside the store, in STAGE_PATHS/RUN, where none can write once it is confined.
 */
#pragma once

#include "proto/stage.h"

#define RUN_PATHS(F) F(STRING, workspace) F(STRING, ledger) F(STRING, checkout)
SCHEMA(run_paths, RUN_PATHS);

/* For run_paths_read(), or NULL. A store that EZAF 0.1.0 made has them only in its `about`. */
json_t *run_paths_load(const char *run);
int run_paths_save(const char *run, const struct stage_order *order, struct error *err);
/* Saves those of such a store, before a confined process first gets it. */
int run_paths_adopt(const char *run, struct error *err);
