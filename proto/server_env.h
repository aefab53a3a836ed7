/* The `env` of MCP servers, which is where their tokens are given. No ledger has its values. */
#pragma once

#include "common/value.h"

/* A copy of a policy, which may be NULL, with REDACTED for each of those values. */
json_t *server_env_withhold(json_t *policy);
/* The name of a variable that is REDACTED in one of a policy's servers, or NULL. */
const char *server_env_withheld(json_t *server);
/* Adds to `list` a fingerprint for each value that is likely a secret. */
void server_env_fingerprint(json_t *servers, json_t *list);
