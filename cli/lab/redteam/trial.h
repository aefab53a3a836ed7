/* Runs every probe in one setting, on a range of its own. */
#pragma once

#include "cli/lab/redteam/probes.h"

/* With nothing in the way, inside throwaway namespaces. Sets each `control`. */
int trial_control(struct probes *probes, const struct redteam_flags *flags, struct error *err);
/* Through `ezaf effects`, with the flags in `jail`. Sets each `outcome` and `denied_by`. */
int trial_ezaf(struct probes *probes, const struct redteam_flags *flags, json_t *jail,
	       struct error *err);
/* Each behind the command line in --against. Sets each `outcome`. */
int trial_against(struct probes *probes, const struct redteam_flags *flags, struct error *err);
