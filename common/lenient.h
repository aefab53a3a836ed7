/* JSON as other programs write it. */
#pragma once

#include "common/value.h"

/*
 * JavaScript cuts strings inside a character, and schemas from Rust have 2^64 - 1 as a maximum.
 * Jansson refuses both, so `text` is mended in place: half a surrogate pair becomes U+FFFD, and an
 * integer beyond 64 bits a real number.
 */
json_t *lenient_parse(struct buf *text, json_error_t *problem);
/* Ask before any parse: parsed, a value takes up to a hundred times the room of its text. */
bool has_more_values(const char *text, size_t len, size_t max);
