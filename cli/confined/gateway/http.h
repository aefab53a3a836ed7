/* The server's side of HTTP/1.1: requests from bytes that are cut anywhere. */
#pragma once

#include "common/fail.h"
#include "common/value.h"
#include "proto/bounds.h"

#define HTTP_BODY_MAX ARGS_MAX

/* All zeroes is one that has not begun. */
struct http_request {
	enum http_phase {
		HTTP_HEAD,
		HTTP_BODY,
		HTTP_CHUNK_SIZE,
		HTTP_CHUNK,
		HTTP_CHUNK_END,
		HTTP_TRAILER,
		HTTP_WHOLE,
	} phase;
	char *method, *path, *query;
	json_t *headers; /* by their names in lower case; a repeated one is joined with commas */
	bool old;        /* HTTP/1.0 */
	bool closes, expects;
	struct buf body;

	struct buf line; /* the head, or a line of the chunked coding */
	uint64_t left;   /* of the body or the chunk */
};

/*
 * Takes bytes up to the request's end, and returns how many. After a failure (-E2BIG, or -EINVAL)
 * the next request cannot be found.
 */
ssize_t http_take(struct http_request *request, const char *data, size_t len, struct error *err);
void http_reset(struct http_request *request);
/* Whether a list such as "keep-alive, Upgrade" has `word`, in any case. */
bool http_lists(const char *list, const char *word);
