/* A vendor's wire format. Each is one file in vendors/. */
#pragma once

#include "model-adapter/allowed/allowed.h"
#include "model-adapter/reply.h"

struct request {
	const char *model;
	const char *host;
	json_t *conversation; /* checked: see conversation.h */
	int64_t max_tokens;   /* 0 if not given */
	const char *thinking; /* NULL, an effort such as "high", or a number of tokens */
};

struct event_route {
	const char *type; /* of the event's JSON; NULL for every event */
	int (*handle)(struct reply *reply, json_t *event, struct error *err);
};

struct format {
	const char *name;
	const char *path;   /* after the base URL */
	bool model_in_path; /* the model's name follows that */
	/* Then one of these: for a stream, a whole reply, or a count of tokens (NULL if none). */
	const char *stream_path, *whole_path, *count_path;
	const char *key_header;               /* the key follows it */
	const char *version_header, *version; /* unless a raw request gives its own */
	const char *end_marker; /* data that ends the stream, where that is not JSON */
	bool ends_by_closing;   /* cleanly, once it has given a reason to stop */

	/*
	 * Builds the body from named fields alone. Nothing of the caller's is passed on wholesale
	 * but a tool's schema and a call's input, so it cannot ask for a vendor-side tool or a URL.
	 */
	json_t *(*body)(const struct request *request);
	const struct event_route *events; /* ends with an empty one; other events are skipped */
	/* Reads a reply that was not streamed. */
	int (*whole)(struct reply *reply, json_t *body, struct error *err);
	const struct allowed *allowed;
};

extern const struct format anthropic_format, gemini_format, openai_format, openai_chat_format;

const struct format *format_find(const char *name);

/* A map with those of `names` that are strings in `from`. */
json_t *copy_strings(json_t *from, const char *const *names);
/* A tool's name and description, and its schema under `schema_key`. */
json_t *tool_declaration(json_t *tool, const char *schema_key);
/* Adds `parts`, which it takes over, under `key`: to the last turn if that has this role too. */
void add_turn(json_t *turns, const char *role, const char *key, json_t *parts);

/* Deals an assistant's message out again, in the order that its `reasoning` recorded. */
struct replay {
	json_t *message;
	size_t text, calls; /* dealt so far */
};

/* The next `length` bytes of its text, or NULL for none. */
json_t *replay_text(struct replay *replay, int64_t length);
/* Its next call, borrowed, or NULL. */
json_t *replay_call(struct replay *replay);
