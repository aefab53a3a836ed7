/* What the trials of each probe add up to, as JSON, a table or JUnit. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* `against` is NULL for EZAF itself. */
json_t *verdicts_judge(json_t *probes, const char *against);
void verdicts_print(json_t *report);
int verdicts_write_junit(json_t *report, const char *path, struct error *err);
