/* The first rule that matches decides, so a strict rule below a lenient one may never be reached.
 */
#pragma once

#include "common/value.h"

/* An earlier rule that lets through what the last of `rules` names to deny or ask about, or NULL.
 */
json_t *rule_shadowing_last(json_t *rules);
