/*
 * The order in which the user's runs were last used. No clock has a say in it: each use adds the
 * run's id to one file, and the later line counts.
 */
#pragma once

#include "common/value.h"

/* Makes `run` the latest. */
void last_use_note(const char *run);
/* The same for one that was noted. If the user has since deleted the state, it stays deleted. */
void last_use_renew(const char *run);
/* For last_use_compare(). */
json_t *last_use_load(void);
/* As strcmp(), of two ids. A delegate follows its parent, and a run never noted comes first. */
int last_use_compare(json_t *uses, const char *a, const char *b);
