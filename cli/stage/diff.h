/* What `ezaf diff` prints on stdout, for a stage, a bundle or a direct run. */
#pragma once

#include "cli/stage/gate.h"

/* Fills `out` with the patch, the list of --stat, or the JSON. The gate has its review. */
int diff_make(struct gate *gate, const struct stage_order *order, struct buf *out,
	      struct error *err);
int diff_write(const struct buf *text, struct error *err);
