/* What a run has used, as a fold of its records, so that it outlasts a crash. */
#pragma once

#include "common/value.h"

struct tally {
	json_t *totals;
	int64_t clock_ms; /* of the latest record; 0 while the run is not going */
};

void tally_record(struct tally *tally, json_t *record);
/* Counts the time up to now, if the run is going. */
void tally_tick(struct tally *tally, int64_t now_ms);
void tally_add(struct tally *tally, const char *total, int64_t amount);
/* What `usage` costs at `price`, in millionths, rounded up. */
int64_t tally_cost(json_t *usage, json_t *price);
