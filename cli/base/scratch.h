/* A temporary folder for the commands that make a workspace of their own. */
#pragma once

#include "common/fail.h"

/* Sets `*dir` to the real path of a new, private folder. */
int scratch_make(const char *purpose, char **dir, struct error *err);
/* Removes it with all in it, following no link. Fit to be a cleanup function. */
void scratch_remove(char **dir);
