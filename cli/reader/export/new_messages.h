/* What a model.complete tells the model anew, whether it has `messages` or a CLI's `raw` body. */
#pragma once

#include "common/value.h"

/*
 * Returns the "messages" that follow the model's last, behind any system prompt, each with a `role`
 * and `content`; a tool's has an `id`, a `name` or both. "tools" are in OpenAI's form, by name.
 * A raw request's whole "body" is built from the earlier `bodies`.
 */
json_t *new_messages_of(json_t *args, json_t *bodies);
/* Adds one to them, under the `conversation` of its result. */
void told_keep(json_t *bodies, const char *name, json_t *body);
