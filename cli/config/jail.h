/* What the user's options ask of a jail. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Whether a jail gets this variable from the user's environment. */
bool jail_takes_variable(json_t *options, const char *name);
/* The slips that can be found without looking at any file. */
int jail_check_options(json_t *options, struct error *err);
/* Fills in the `jail` map of an `open` message, and adds what the runner needs to `flags`. */
int jail_settings(json_t *options, const char *workspace, json_t *jail, json_t *flags,
		  struct error *err);
