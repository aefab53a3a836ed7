#pragma once

#include "proto/effect_args.h"

/*
 * Appends `text` to `out` with the `old` of fs.edit's arguments replaced by their `new`, and
 * returns how often. No other byte changes. In a file with CRLF, an LF in either stands for one.
 */
int edit_apply(const struct buf *text, const struct edit_args *args, struct buf *out,
	       struct error *err);
