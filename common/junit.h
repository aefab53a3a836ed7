/* Verdicts as JUnit XML, for a CI system to show. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Each case has a `class` and a `name`, and perhaps the text of a `failure` or of why `skipped`. */
void junit_format(struct buf *xml, const char *suite, json_t *cases);
/* The path "-" is stdout. */
int junit_save(const char *path, const struct buf *xml, struct error *err);
/* Both in one. */
int junit_write(const char *path, const char *suite, json_t *cases, struct error *err);
