/* A tree of files that someone else may have shaped. Nothing here follows a link. */
#pragma once

#include <sys/stat.h>

#include "common/util.h"

/* Of the folders that are open at once on the way down a tree. */
#define TREE_DEPTH_MAX 256

/* These return a negative errno on failure. The path "" is `top` itself. */
int tree_open(int top, const char *path, int flags);
/* Opens the folder that `path` lies in, and points `*name` at the rest. */
int tree_open_parent(int top, const char *path, const char **name);
/* With `only_folders`, fails at anything else. */
int tree_remove(int dir, const char *name, bool only_folders);
/* Makes a link. Root makes it for `owner`. */
int tree_link(const char *target, int dir, const char *name, const struct stat *owner);

/* NULL on failure, with errno. */
DIR *tree_list(int dir, const char *name);
/* The next name other than . and .., or NULL. */
const char *tree_next(DIR *dir);
