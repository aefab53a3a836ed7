/*
 * Six questions about a run, answered in one pass over its ledger and its delegates'. A violation
 * fails even in a part of a ledger. A pass needs all of one that could have shown a violation.
 */
#pragma once

#include "cli/reader/file.h"
#include "proto/verdicts.h"

/*
 * Sets `verdicts` to {"q1": {verdict, evidence, reason}, ...}. Fails only if there is no such file:
 * a damaged one is graded as far as it is sound, and then yields 1, with the damage in `err`.
 */
int grade_run(const struct given_file *file, json_t *expect, json_t **verdicts, struct error *err);
/* How many of the six have this verdict. */
size_t verdicts_count(json_t *verdicts, const char *verdict);
