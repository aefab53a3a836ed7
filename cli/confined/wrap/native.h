/* Between a call of one of a CLI's own tools and the effect that it amounts to, by its profile. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* A list of the bodies of `request` messages. Most tools have one; an inert tool has none. */
json_t *native_requests(json_t *profile, const char *name, json_t *input);
/* Changes `input` as a rule changed `asked` into `granted`. Fails if the tool cannot take it. */
int native_rewrite(json_t *profile, const char *name, json_t *asked, json_t *granted, json_t *input,
		   struct error *err);
