/* What the user is told about changes before they are released. */
#pragma once

#include "cli/stage/changes.h"
#include "proto/schema.h"

/* As `ezaf diff --json` prints it. */
#define REVIEW_FIELDS(F) \
	F(STRING, artifact) \
	F(LIST, changes) \
	F(LIST, refs) \
	F(LIST, merged) \
	F(LIST, commits) F(LIST, runs_later) F(LIST, withheld) F(LIST, leaks) F(LIST, refusals)
SCHEMA(review, REVIEW_FIELDS);

/* Makes all of that but `merged` and the last two. The commits have been inspected. */
json_t *review_make(const struct changes *changes, const char *workspace);

/* These append lines. One for each change, ref and commit: */
void review_list(const struct review *review, bool with_files, struct buf *out);
/* What would run later, and what is withheld: */
void review_warnings(const struct review *review, struct buf *out);
/* Why a release is refused: */
void review_refusals(const struct review *review, struct buf *out);
/* Such as "2 changes and 1 commit". */
char *review_count(const struct review *review);

/* Appends `prefix` and `path` as git writes them, so that they are one word of one line. */
void quote_path(struct buf *out, const char *prefix, const char *path);
