/* Guards git's credentials, and what in a workspace would be run later outside the jail. */
#pragma once

#include "tool-runner/jail/plan.h"

/*
 * Runs inside the jail's root, so no link in the workspace leads to a file of the host's. Adds to
 * init's `config` what it hid. It reads none of git's files itself.
 */
int workspace_guard(const struct plan *plan, json_t *config, struct error *err);
