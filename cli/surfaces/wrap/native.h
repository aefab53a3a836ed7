/* Between a call of one of a CLI's own tools and the effect that it amounts to, by its profile. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* The `effect` and `args` for a call's `name` and `input`, or NULL if the tool touches nothing. */
json_t *native_request(json_t *profile, json_t *call);
/* Changes `input` as a rule has changed `asked` into `granted`. Fails if the tool cannot take it.
 */
int native_rewrite(json_t *profile, const char *name, json_t *asked, json_t *granted, json_t *input,
		   struct error *err);
