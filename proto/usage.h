/* What a run has used, as a fold of its records, so that it outlasts a crash. */
#pragma once

#include "common/value.h"

struct run_usage {
	json_t *totals;
	int64_t clock_ms; /* of the latest record; 0 while the run is not going */
};

void run_usage_count(struct run_usage *used, json_t *record);
/* Counts the time up to now, if the run is going. */
void run_usage_tick(struct run_usage *used, int64_t now_ms);
void run_usage_add(struct run_usage *used, const char *total, int64_t amount);
/* What `usage` costs at `price`, in millionths, rounded up. */
int64_t usage_cost(json_t *usage, json_t *price);
