/* What the user is told about changes before they are released. */
#pragma once

#include "cli/stage/changes.h"

/*
 * Describes them: `artifact`, `changes`, `refs`, `commits`, `runs_later` and `withheld`, as
 * docs/release.md has them. The commits have been inspected.
 */
json_t *review_make(const struct changes *changes, const char *workspace);

/* These append lines. One for each change, ref and commit: */
void review_list(json_t *review, bool with_files, struct buf *out);
/* What would run later, and what is withheld: */
void review_warnings(json_t *review, struct buf *out);
/* Why a release is refused: */
void review_refusals(json_t *review, struct buf *out);
/* Such as "2 changes and 1 commit". */
char *review_count(json_t *review);

/* Appends `prefix` and `path` as git writes them, so that they are one word of one line. */
void quote_path(struct buf *out, const char *prefix, const char *path);
