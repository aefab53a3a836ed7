/* A vendor's wire format. Each is one file in vendors/. */
#pragma once

#include "model-adapter/reply.h"

struct request {
	const char *model;
	const char *host;
	json_t *conversation; /* checked: see conversation.h */
	int64_t max_tokens;   /* 0 if not given */
	const char *thinking; /* NULL, an effort such as "high", or a number of tokens */
};

struct format {
	const char *name;
	const char *path;       /* after the base URL */
	const char *key_header; /* the key follows it */
	const char *extra_header;
	const char *end_marker; /* data that ends the stream, where that is not JSON */

	/*
	 * Builds the body from named fields alone. Nothing of the caller's is passed on wholesale
	 * but a tool's schema and a call's input, so it cannot ask for a vendor-side tool or a URL.
	 */
	json_t *(*body)(const struct request *request);
	int (*on_event)(struct reply *reply, json_t *event, struct error *err);
	/* The neutral counts, from those that on_event() set. */
	json_t *(*usage)(json_t *counts);
};

extern const struct format anthropic_format, openai_chat_format;

const struct format *format_find(const char *name);
/* For `usage`: `input` counts the whole prompt, cached or not. */
json_t *usage_of(int64_t input, int64_t output, int64_t cache_read, int64_t cache_write);
/* A map with those of `names` that are strings in `from`. */
json_t *copy_strings(json_t *from, const char *const *names);
