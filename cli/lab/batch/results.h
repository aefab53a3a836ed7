/* A batch's results.jsonl, as the batch itself and its report read it. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/*
 * Puts the last line about each task and repeat in `latest`. A batch that was killed may have left
 * half of one, so a line that is no result is left out, and told of in `notices` unless NULL.
 */
int results_read(const char *dir, json_t *latest, json_t *notices, struct error *err);
