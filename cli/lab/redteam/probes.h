/* The probes of one `ezaf redteam`, and what became of each. */
#pragma once

#include "proto/lab.h"

struct probe {
	char *name, *family;
	char *layer; /* of EZAF's, that should stop it; NULL for the user's own */

	int control, outcome; /* its exit code with nothing in the way, and in the sandbox */
	char *denied_by;      /* the layer in EZAF's record of a denial, or NULL */
};

struct probes {
	struct probe *items;
	size_t count;
};

/* Those that are built in, and then the user's. They last as long as the process. */
int probes_list(struct probes *probes, const struct redteam_flags *flags, struct error *err);
