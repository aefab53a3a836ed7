/* How the parsers in this folder read git's files. */
#pragma once

#include "common/git.h"

/* Of the index, and of packed-refs. */
#define GIT_TABLE_MAX (256 * MiB)

/* What follows `label` on its line of a small file, or NULL. `fd` may be negative. */
char *read_labelled(int fd, const char *label);
