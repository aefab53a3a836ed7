/*
 * A conversation is a map of `system`, `tools` and `messages`, checked and in valid UTF-8. Each
 * reply names the conversation that it ends by a hash, and a later request says `after` that hash
 * and gives only what is new. So a message crosses the channel, and is stored, once.
 */
#pragma once

#include "proto/effect_args.h"

#define CONVERSATION(F) F(STRING, name) F(BYTES, system) F(LIST, tools) F(LIST, messages)
SCHEMA(conversation, CONVERSATION);

/*
 * From the arguments of model.complete. `known` maps hashes to a run's recent conversations;
 * -ESTALE means that the one named is not among them.
 */
int conversation_build(json_t *known, const struct model_args *args, json_t **conversation,
		       struct error *err);
/* Appends the reply in `value`, remembers the outcome in `known`, and returns its name. */
json_t *conversation_remember(json_t *known, json_t *conversation, json_t *value);
