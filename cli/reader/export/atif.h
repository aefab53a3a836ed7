/* A run in Harbor's Agent Trajectory Interchange Format, with its delegates' inside it. */
#pragma once

#include "cli/reader/file.h"

/* A ledger that is cut or damaged is appended as far as it is sound, and then it fails. */
int export_atif(const struct given_file *ledger, struct buf *out, struct error *err);
