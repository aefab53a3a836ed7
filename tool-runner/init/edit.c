#include "tool-runner/init/edit.h"

#include "proto/bounds.h"

static void take(struct buf *out, struct bytes given, bool crlf)
{
	const char *text = given.data;

	for (size_t i = 0; i < given.len; i++) {
		if (crlf && text[i] == '\n' && (i == 0 || text[i - 1] != '\r'))
			buf_puts(out, "\r");
		buf_add(out, text + i, 1);
	}
}

static int replace_all(const struct buf *text, const struct edit_args *args, bool crlf,
		       struct buf *out)
{
	autobuf struct buf old = { 0 }, new = { 0 };
	const char *at = buf_str(text), *end = at + text->len;
	int count = 0;

	take(&old, args->old, crlf);
	take(&new, args->new, crlf);
	buf_truncate(out, 0);
	for (const char *found; (found = memmem(at, (size_t)(end - at), buf_str(&old), old.len));
	     count++) {
		if (out->len > FILE_MAX)
			return -EFBIG;
		buf_add(out, at, (size_t)(found - at));
		buf_add(out, new.data, new.len);
		at = found + old.len;
	}
	buf_add(out, at, (size_t)(end - at));
	return count;
}

int edit_apply(const struct buf *text, const struct edit_args *args, struct buf *out,
	       struct error *err)
{
	const char *first_lf = memchr(buf_str(text), '\n', text->len);
	bool crlf = first_lf && first_lf > text->data && first_lf[-1] == '\r';

	if (args->old.len == 0)
		return fail(err, -EINVAL, "\"old\" is empty; give the text to replace");

	/* A file may have both endings, so the other is tried too. */
	int count = replace_all(text, args, crlf, out) ?: replace_all(text, args, !crlf, out);
	if (count < 0)
		return fail(err, count, "the file would grow beyond %zu MiB", FILE_MAX / MiB);
	if (count == 0)
		return fail(
			err, -ESRCH,
			"\"old\" is not in the file; read it again, and match its white space exactly");
	if (count > 1 && !args->all)
		return fail(err, -ENOTUNIQ,
			    "\"old\" is in the file %d times; add lines around it, or set \"all\"",
			    count);
	return count;
}
