/*
 * The heads of HTTP messages, as a proxy passes them on. A connection to the proxy serves one host,
 * so both sides are told that it closes after one response. Bodies then need no parsing.
 */
#pragma once

#include "common/buf.h"
#include "proto/url.h"

#define HEAD_MAX (64 * KiB)

/* Appends to `head` up to its empty line, or HEAD_MAX. Returns how much of `data` that took. */
size_t head_take(struct buf *head, const char *data, size_t len);
bool head_complete(const struct buf *head);

/* Finds where a request leads, and appends what its server is to get: nothing, for a CONNECT. */
int head_pass_request(const struct buf *head, struct url *to, struct buf *out, struct error *err);
/* Appends what the client is to get. Returns false if another head follows, as after a 100. */
bool head_pass_response(const struct buf *head, struct buf *out);
