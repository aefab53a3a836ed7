/* Verdicts as JUnit XML, for a CI system to show. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Each case has a `class` and a `name`, and perhaps the text of a `failure` or of why `skipped`. */
int junit_write(const char *path, const char *suite, json_t *cases, struct error *err);
