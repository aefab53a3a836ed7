#pragma once

#include "cli/stage/leaks.h"

/*
 * Appends the changes as a unified diff in git's format, without known secrets. With `binary`, it
 * has the bytes of binary files too.
 */
int patch_make(const struct changes *changes, const struct secrets *secrets, bool binary,
	       struct buf *out, struct error *err);
/* Appends that for a terminal: escaped, and perhaps in colour. */
void patch_present(const struct buf *patch, bool colour, struct buf *out);
