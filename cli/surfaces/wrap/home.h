/* A wrapped CLI's home, which lasts from run to run, and the files that EZAF gives it. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/*
 * Makes the home called `name` for that workspace, and the `files` and `seeds` of
 * `setup`. Adds them to the settings of `jail`, and to the runner's `flags`.
 */
int home_prepare(const char *workspace, const char *name, json_t *setup, json_t *jail,
		 json_t *flags, struct error *err);
