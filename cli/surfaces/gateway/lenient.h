/* JSON as JavaScript writes it, some of which Jansson refuses. */
#pragma once

#include "common/value.h"

/* Reads half a surrogate pair as U+FFFD, and an integer beyond 64 bits as a real number. */
json_t *lenient_parse(const struct buf *text, json_error_t *problem);
/* Ask this first: parsed, a value takes up to a hundred times the room of its text. */
bool has_too_many_values(const char *text);
