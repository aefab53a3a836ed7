/* The words of --allow-host and --publish. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Appends to `rules` those that allow net.connect to `words`, a list of HOST[:PORT]. */
int hosts_to_rules(json_t *words, json_t *rules, struct error *err);
/* Reads [HOSTPORT:]PORT. */
int ports_parse(const char *word, uint16_t *outside, uint16_t *inside, struct error *err);
