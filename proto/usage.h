/* What a run has used, as a fold of its records, so that it outlasts a crash. */
#pragma once

#include "proto/effect_values.h"
#include "proto/record.h"

struct run_usage {
	struct totals totals; /* whose `map` is NULL, and whose cost is 0 unless `priced` */
	bool priced;
	int64_t clock_ms; /* of the latest record; 0 while the run is not going */
};

void run_usage_count(struct run_usage *usage, const struct record *record);
/* Counts the time up to now, if the run is going. */
void run_usage_tick(struct run_usage *usage, int64_t now_ms);
/* As an `end` record has them. */
json_t *run_usage_totals(const struct run_usage *usage);

/* What a call's `usage` costs at `price`, in millionths, rounded up. */
int64_t usage_cost(json_t *usage, json_t *price);
