/* Text that is put together for a model or an editor. */
#pragma once

#include "common/buf.h"

/* Appends `text` as valid UTF-8 without NULs, and says so if that changed it. */
void plain_text_add(struct buf *out, const char *text, size_t len);
void plain_text_start_line(struct buf *out);
