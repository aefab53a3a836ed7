/* Rules that are sound, but that no request may ever reach. */
#pragma once

#include "common/value.h"

/* An earlier rule that lets through what the last of `rules` names to deny or ask about, or NULL.
 */
json_t *rule_shadowing_last(json_t *rules);
/* Whether it names a command, a file or `shell.run`, which a CLI's own tools never ask about. */
bool rule_singles_out_tool_use(json_t *rule);
