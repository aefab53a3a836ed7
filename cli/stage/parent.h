/* What ezaf-stage has `ezaf` do for it: see proto/stage.h. */
#pragma once

#include "proto/stage.h"

/* `fd` goes with it, unless it is -1. Waits for the reply. */
int parent_ask(enum stage_ask ask, int fd, struct error *err);
/* The same with a value, which it takes over. */
int parent_ask_with(enum stage_ask ask, json_t *value, struct error *err);
/* A path to the order's `source`. Its own may be one like /dev/stdin, which differs here. */
const char *source_path(const struct stage_order *order);
void parent_finish(int result, json_t *answer, struct error *err) __attribute__((noreturn));
