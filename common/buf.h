/* A growing run of bytes. All zeroes is an empty one; once used, a NUL follows its end. */
#pragma once

#include "common/util.h"

struct buf {
	char *data;
	size_t len, capacity;
};

#define autobuf __attribute__((cleanup(buf_free)))

/* Room for `len` more bytes. Fill some of it, then call buf_commit(). */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2);
void buf_truncate(struct buf *buf, size_t len);
void buf_drop_front(struct buf *buf, size_t len);
/* The contents, never NULL. */
const char *buf_str(const struct buf *buf);
void buf_free(struct buf *buf);
