/* Values as people type them. A parser yields NULL for text that is not one. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* true, yes or on; false, no or off. */
json_t *typed_switch(const char *text);
json_t *typed_count(const char *text);
/* From 30 (seconds), 1.5s or 1h30m. */
json_t *typed_milliseconds(const char *text);
/* From 512M or 8gb, whose prefixes are powers of 1024. */
json_t *typed_bytes(const char *text);
/* From 5 or $0.25. */
json_t *typed_millionths(const char *text);

/*
 * Refuses a shell pattern that would match nothing of what its writer meant: a word processor has
 * been at it, or it is several patterns, or it has the syntax of another kind.
 */
int typed_pattern_check(const char *pattern, struct error *err);
/* The same for a pattern of files, which may be several in one unless a file has that name. */
int typed_path_check(const char *path, struct error *err);
