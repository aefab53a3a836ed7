/* A folder of frozen contents, in files that are named by their hashes. */
#pragma once

#include "cli/stage/tree.h"

char *content_name(char hex[static HASH_HEX], const struct version *version);
/* Keeps the content of `name`. -ESTALE if it is no longer `version`. */
int content_keep(int contents, int dir, const char *name, const struct version *version);
/* The same for the next bytes of a file. */
int content_take(int contents, int fd, const struct version *version);
bool content_exists(int contents, const struct version *version);
/* Verifies it. What has no content is empty. */
int content_map(int contents, const struct version *version, struct mapping *mapping,
		struct error *err);
