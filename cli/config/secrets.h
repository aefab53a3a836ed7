#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Adds a fingerprint to `list` for each line of `path`, or its value. Labels are FILE:LINE. */
int secrets_read(const char *path, json_t *list, struct error *err);
/* Adds those of the tokens in MCP servers' `env`. Fails if a resume has lost the values. */
int secrets_of_servers(json_t *servers, json_t *list, struct error *err);
/* Adds made-up secrets to the settings of a jail, and their fingerprints to `list`. */
void secrets_plant(json_t *jail, json_t *list);
