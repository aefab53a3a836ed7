/* Puts what a user typed for a facet into the form that requests have when they are matched. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

#define SERVER_NAME_MAX 24
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* NULL for a pattern that could match nothing. */
json_t *pattern_tidy(const char *facet, const char *typed, struct error *err);
/* Refuses a pattern that matches no effect, and names the nearest. */
int effects_check(const char *pattern, struct error *err);
/* With `_` for each character that a server's name may not have, but for those in `kept`. */
json_t *server_name_plain(const char *name, const char *kept);
/* An absolute pattern with the links in its first folders resolved. NULL if it has none. */
json_t *pattern_past_links(const char *pattern);
