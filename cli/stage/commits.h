/*
 * Commits cross the gate as changes to refs, and a pack of the objects that those need. Nothing
 * else of a git folder does, so a jail can plant no hook or setting, and replace no object.
 */
#pragma once

#include "cli/stage/store.h"

/* Fills in the refs and the pack. The folders are relative to the stage's tree. */
int commits_freeze(struct store *store, const char *git_dir, const char *git_common,
		   struct changes *changes, struct error *err);
/* Notes in the stage that these refs were released. */
int commits_advance(struct store *store, const struct changes *released, struct error *err);
/* Whether a change to a ref is one that a release makes. */
bool commits_valid_ref(json_t *ref);

/*
 * Reads from the pack itself `commits`, as [{id, subject}] of up to 1,000, and `committed`, the
 * mode of each path that they write, or 0 if they only delete it. That needs the history in
 * the workspace, and is NULL without it. `objects`, unless NULL, gets every object in the clear.
 */
int commits_inspect(struct changes *changes, struct mapping *objects, struct error *err);
/* Unless `for_real`, only finds out whether it would work. */
int commits_apply(const struct changes *changes, bool for_real, struct error *err);
