/* The first process of `ezaf acp`: see cli/remote/acp.h. */
#pragma once

#include "cli/remote/acp.h"

/* A descriptor from which one adapter can read the key, while `key` stays as it is. */
int key_copy(int key, struct error *err);
/* The result of session/list. */
json_t *sessions_list(json_t *params);
