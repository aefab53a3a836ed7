/* What a warden and a jail's first process ask of a git parser. `parser` is the socket to one. */
#pragma once

#include "common/git.h"
#include "common/value.h"

/* Starts a parser of its own for each file. */
git_pointer_fn git_query_pointer;
/* Returns 1 if the config in `common` has credentials, and then `clean` is its text without. */
int git_query_config(int parser, const char *common, struct buf *clean, struct error *err);
/* Takes the files that git tracks out of `files`, whose keys are paths in the workspace. */
int git_query_drop_tracked(int parser, const char *git_dir, const char *common, json_t *files,
			   struct error *err);
