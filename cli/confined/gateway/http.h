/* The server's side of HTTP/1.1: requests from bytes that are cut anywhere. */
#pragma once

#include <http_parser.h>

#include "common/fail.h"
#include "common/value.h"
#include "proto/bounds.h"

#define HTTP_BODY_MAX ARGS_MAX

/* All zeroes is one that has not begun. */
struct http_request {
	enum {
		REQUEST_HEAD,
		REQUEST_BODY,
		REQUEST_WHOLE,
	} phase;
	const char *method;
	char *path, *query;
	json_t *headers; /* by their names in lower case; a repeated one is joined with commas */
	bool is_1_0, chunked, closes, expects_continue;
	struct buf body;

	struct buf head;
	http_parser parser; /* of the body */
	struct buf framing; /* the line around a chunk's data that it is in */
};

/*
 * Takes bytes up to the request's end, and returns how many. After a failure (-E2BIG, or -EINVAL)
 * the next request cannot be found.
 */
ssize_t http_take(struct http_request *request, const char *data, size_t len, struct error *err);
void http_reset(struct http_request *request);
/* Whether a list such as "keep-alive, Upgrade" has `word`, in any case. */
bool http_lists(const char *list, const char *word);
