/* The policies that ship with EZAF: the files in deploy/policies. */
#pragma once

/* Ends with NULL. */
extern const char *const preset_names[];

/* NULL for a name that is no preset's. */
const char *preset_text(const char *name);
