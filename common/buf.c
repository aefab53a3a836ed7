#include "common/buf.h"

#include <stdarg.h>

#include "common/fail.h"

char *buf_reserve(struct buf *buf, size_t len)
{
	if (len > SIZE_MAX / 4 - buf->len)
		die("out of memory");
	if (!buf->data || buf->len + len >= buf->capacity) {
		buf->capacity = MAX(buf->len + len + 64, 2 * buf->capacity);
		buf->data = xrealloc(buf->data, buf->capacity);
		buf->data[buf->len] = '\0';
	}
	return buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t len)
{
	buf->len += len;
	buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
	char *end = buf_reserve(buf, len);

	if (len > 0)
		memcpy(end, data, len);
	buf_commit(buf, len);
}

void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	if (len < 0)
		die("out of memory");
	buf_add(buf, text, (size_t)len);
	free(text);
}

void buf_truncate(struct buf *buf, size_t len)
{
	if (len < buf->len) {
		buf->len = len;
		buf->data[len] = '\0';
	}
}

void buf_drop_front(struct buf *buf, size_t len)
{
	len = MIN(len, buf->len);
	if (len > 0) {
		memmove(buf->data, buf->data + len, buf->len - len);
		buf_truncate(buf, buf->len - len);
	}
}

const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
