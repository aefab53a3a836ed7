#pragma once

#include <sys/types.h>

#include "common/fail.h"

/* Writes `dir`/`name`, which must not exist yet, and makes the folders on its way. */
int new_file(const char *dir, const char *name, const char *text, mode_t mode, struct error *err);
