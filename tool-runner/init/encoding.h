/* An edit's text is UTF-8, and the file's may not be. */
#pragma once

#include "proto/effect_args.h"

/* By its byte-order mark. */
bool is_utf16(const struct buf *text);
/* Appends the text after the mark, as UTF-8. False if it is malformed. */
bool utf16_decode(const struct buf *text, struct buf *out);
/* The reverse, with the mark and the byte order of `like`. */
bool utf16_encode(const struct buf *text, const struct buf *like, struct buf *out);
/* Refuses an edit that would leave two encodings in a file that is not UTF-16. */
int encoding_check_edit(const struct buf *text, const struct edit_args *args, struct error *err);
