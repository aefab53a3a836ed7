/* What `ezaf diff` and `ezaf release` are asked about: [RUN | BUNDLE] [PATH...]. */
#pragma once

#include "cli/config/options.h"
#include "cli/stage/gate.h"

/*
 * Opens the gate with the changes that are meant. If `view` is not NULL, they are to be
 * released: a run must have stopped, and its ledger is left open there.
 */
int operands_open(struct options *options, struct gate *gate, struct ledger_view *view,
		  struct error *err);
