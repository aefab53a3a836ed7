/* How Codex spells paths and bytes. */
#pragma once

#include "common/value.h"

/* The absolute path in a `file:///` URI, or NULL. The caller frees it. */
char *wire_path(const char *uri);
json_t *wire_uri(const char *path);
/* The bytes that a field of `map` has in base64, or NULL. */
json_t *wire_bytes(json_t *map, const char *key);
