#pragma once

#include "proto/effect_args.h"

/*
 * Appends `text` to `out` with the `old` of fs.edit's arguments replaced by their `new`, in the
 * text's own encoding and line ends. Returns how many places changed. No other byte does.
 */
int edit_apply(const struct buf *text, const struct edit_args *args, struct buf *out,
	       struct error *err);
