/* The user's command as an asciicast, version 2: a header, then [seconds, kind, text] a line. */
#pragma once

#include "cli/reader/file.h"

int export_asciicast(const struct given_file *ledger, struct buf *out, struct error *err);
