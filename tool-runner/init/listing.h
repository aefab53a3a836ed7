/*
 * The names in the workspace as the run began. A deletion leaves no stamp, and neither does a file
 * whose folder was renamed, so only this can tell of them. It costs no stat(2) of any file.
 */
#pragma once

#include <sys/stat.h>

#include "common/util.h"

/* Lists up to `budget` entries, but none of git's own. */
void listing_take(int64_t budget);
bool listing_is_complete(void);
/* Whether that very folder was at `path` then. */
bool listing_has_folder(const char *path, const struct stat *info);
/* Notes that a folder is at `path` now, and whether its entries may have changed. */
void listing_confirm(const char *path, bool changed);
/* Calls `visit` for each file or link that is gone from its path. */
void listing_each_gone(bool all_confirmed, void (*visit)(const char *path, void *context),
		       void *context);
