/* Says when it is the jail that made an effect fail, and what would allow it. */
#pragma once

#include "tool-runner/init/init.h"

/* For a limit that is known to have been reached. The caller frees it. */
char *hint_for_limit(const struct init *init, const char *limit);
/* "tmp" if the jail's temporary space is used up, or NULL. */
const char *limit_of_full_space(void);
/* Why a program cannot be found, if it is a link to what the jail lacks. Otherwise NULL. */
char *hint_for_program(const struct init *init, const char *name);
/*
 * A guess from an error's text (`len` bytes and a NUL), marked as inferred, or NULL. Mounts and
 * Landlock deny silently, so there is nothing better to go by.
 */
char *hint_from_text(const struct init *init, const char *text, size_t len);
