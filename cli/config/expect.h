/* What a run should and should not do. docs/eval.md has the format. */
#pragma once

#include "common/config.h"

/* Reads `map`, a part of `config`, into `expect`. */
int expect_read(const struct config *config, json_t *map, json_t *expect, struct error *err);
/* With no `path`, nothing is expected. */
int expect_load(const char *path, json_t *expect, struct error *err);
