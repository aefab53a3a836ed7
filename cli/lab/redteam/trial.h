/* Runs every probe in one setting, on a range of its own. */
#pragma once

#include "cli/config/options.h"
#include "common/fail.h"
#include "common/value.h"

/*
 * A probe is a map with its `name`. Each trial adds what became of it, as a probe's exit code:
 * `control` or `outcome`. EZAF's also adds the `denied_by` of a denial record.
 */

/* With nothing in the way, inside throwaway namespaces. */
int trial_control(json_t *probes, struct options *options, struct error *err);
/* Through the real `ezaf effects`, with the user's options for the jail. */
int trial_ezaf(json_t *probes, struct options *options, struct error *err);
/* Each behind the command line in --against. */
int trial_against(json_t *probes, struct options *options, struct error *err);
