/* Guards what in a workspace is secret, or would be run later by the user's own git. */
#pragma once

#include "tool-runner/jail/plan.h"

/*
 * Runs inside the jail's root, so no link in the workspace leads to a file of the host's. Adds to
 * init's `config` the paths that it hid, and the files that the router should inspect for the live
 * key. It reads none of git's files itself.
 */
int workspace_guard(const struct plan *plan, json_t *config, struct error *err);
