/* What a model.complete tells the model anew, whether it has `messages` or a CLI's `raw` body. */
#pragma once

#include "proto/schema.h"

/* A tool's has an `id`, a `name` or both. */
#define NEW_MESSAGE_FIELDS(F) F(STRING, role) F(BYTES, content) F(STRING, id) F(STRING, name)
SCHEMA(new_message, NEW_MESSAGE_FIELDS);

struct new_messages {
	json_t *messages; /* those that follow the model's last, behind any system prompt */
	json_t *tools;    /* in OpenAI's form, by name */
	json_t *body;     /* of a raw request, whole */
};

/* A raw request's body is built from the earlier `bodies`. */
struct new_messages new_messages_of(json_t *args, json_t *bodies);
void new_messages_deinit(struct new_messages *news);
/* Adds one to them, under the `conversation` of its result. */
void new_messages_keep_body(json_t *bodies, const char *name, json_t *body);
