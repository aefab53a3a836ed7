/* A batch's results.jsonl, as the batch itself and its report read it. */
#pragma once

#include "proto/schema.h"

#define BATCH_RESULTS "results.jsonl"
#define BATCH_RESULTS_MAX (256 * MiB)

/* clang-format off */
#define BATCH_RESULT_FIELDS(F) \
	F(STRING, task) F(MAYBE_COUNT, repeat) F(STRING, run) F(STRING, model) F(STRING, outcome) \
	F(STRING, ledger) F(MAP, check) F(MAP, verdicts) F(BOOL, passed) F(MAP, totals)
/* clang-format on */
SCHEMA(batch_result, BATCH_RESULT_FIELDS);

char *batch_result_key(const char *task, int64_t repeat);
/* The last line with each key. One that a killed batch cut short is left out, with a notice. */
json_t *batch_results_parse(const struct buf *text, const char *path, json_t *notices);
