/*
 * What a run changed in its workspace. A file counts if its ctime, which no process can set, is
 * from this run. For deletions, see listing.h.
 */
#pragma once

#include "tool-runner/init/init.h"

/* What init reads back of an item of `changes`. Only a regular file has a size. */
#define SURVEY_CHANGE(F) F(STRING, path) F(MAYBE_COUNT, size)
SCHEMA(survey_change, SURVEY_CHANGE);

/* A time later than the ctime of any file so far, and no later than that of any to come. */
struct timespec survey_start(void);
/* Notes the names in the workspace, before anything runs there. */
void survey_list(bool briefly);
/* The body of `ended`. Looks at up to `budget` entries, and always at git's own control files. */
json_t *survey(const struct init *init, int64_t budget);
