/*
 * A service's router writes the ledger, and the user keeps a copy of it, byte for byte. So all that
 * reads a ledger works on the copy, and what the user adds to that is sent back.
 */
#pragma once

#include "cli/config/options.h"
#include "common/fail.h"
#include "common/value.h"

/* Brings both up to date for the runs whose ids start with `start`, and their delegates. */
int mirror_sync(struct options *options, const char *start, struct error *err);
/* The same for one run, whose copy is at `path`, even if the router does not have it yet. */
int mirror_sync_run(struct options *options, const char *run, const char *path, struct error *err);
