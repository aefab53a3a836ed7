/* A tasks file. docs/batch.md has the format. */
#pragma once

#include "common/config.h"

#define REPEATS_MAX 10000

/*
 * Appends the tasks, each with the file's defaults filled in. Paths are real ones, times are in
 * milliseconds, and what `ezaf run` takes as a flag is under "options".
 */
int tasks_load(const char *path, json_t *tasks, struct error *err);
