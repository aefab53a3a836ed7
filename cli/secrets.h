#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Adds a fingerprint to `list` for each line of `path`. Their labels are FILE:LINE. */
int secrets_read(const char *path, json_t *list, struct error *err);
