/* The bodies that the adapter is thought to hold, so that the next can be sent as a difference. */
#pragma once

#include "common/value.h"

struct difference {
	json_t *name, *base; /* NULL if the whole body is as short */
	json_t *changes;
};

/* The `changes` of a raw model.complete that turn one map into another. */
json_t *changes_between(json_t *from, json_t *to);

/* `held` maps names to bodies, the oldest first. `size` is about that of `body` as JSON. */
struct difference earlier_nearest(json_t *held, json_t *body, size_t size);
void difference_deinit(struct difference *difference);
