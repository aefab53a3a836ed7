/* What a warden and a jail's first process ask of a git parser. */
#pragma once

#include "common/git.h"
#include "common/value.h"
#include "tool-runner/git_parser.h"

struct git_parsers {
	struct git_parser pointer;    /* for a .git file in the workspace */
	struct git_parser repository; /* for the files in the git folder */
};

/* As git_locate(). It starts both parsers if there is anything to parse; the caller stops them. */
int git_query_locate(struct git_parsers *parsers, const char *workspace, char **git_dir,
		     char **common, struct error *err);
/* Returns 1 if the config in `common` has credentials, and then `clean` is its text without. */
int git_query_config(const struct git_parser *parser, const char *common, struct buf *clean,
		     struct error *err);
