#include "cli/confined/relay/head.h"

bool head_complete(const struct buf *head)
{
	const char *end = buf_str(head) + head->len;

	return head->len >= 3 &&
	       (memcmp(end - 2, "\n\n", 2) == 0 || memcmp(end - 3, "\n\r\n", 3) == 0);
}

size_t head_take(struct buf *head, const char *data, size_t len)
{
	size_t taken = 0;

	while (taken < len && head->len < HEAD_MAX && !head_complete(head))
		buf_add(head, data + taken++, 1);
	return taken;
}

static bool is_for_this_hop(const char *line)
{
	static const char *const starts[] = { "connection:", "keep-alive:", "proxy-", "host:" };

	FOR_EACH(start, starts)
		if (strncasecmp(line, *start, strlen(*start)) == 0)
			return true;
	return false;
}

static bool is_text(const struct buf *head)
{
	return head_complete(head) && strlen(head->data) == head->len;
}

static void pass_fields(const struct buf *head, struct buf *out)
{
	autofree char *copy = xstrdup(strchr(head->data, '\n'));
	bool dropping = false;

	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
		/* A line that starts with a space continues the one before. */
		if (*line && *line != ' ' && *line != '\t')
			dropping = is_for_this_hop(line);
		if (*line && !dropping)
			buf_printf(out, "%s\r\n", line);
	}
	buf_puts(out, "Connection: close\r\n\r\n");
}

static int read_tunnel(const char *target, struct url *to, struct error *err)
{
	autofree char *url = xasprintf("https://%s", target);

	return strpbrk(target, "/?#") ? fail(err, -EINVAL, "CONNECT takes HOST:PORT")
				      : url_split(url, to, err);
}

int head_pass_request(const struct buf *head, struct url *to, struct buf *out, struct error *err)
{
	autofree char *line = xstrndup(buf_str(head), strcspn(buf_str(head), "\r\n"));
	char *version = line;
	const char *method = strsep(&version, " "), *target = strsep(&version, " ");

	if (!is_text(head) || !version || !after_prefix(version, "HTTP/1."))
		return fail(err, -EINVAL,
			    "it is not an HTTP/1 request with a head of up to %zu KiB",
			    HEAD_MAX / KiB);
	if (streq(method, "CONNECT"))
		return read_tunnel(target, to, err);
	if (strncasecmp(target, "http://", strlen("http://")) != 0)
		return fail(err, -EINVAL, "this proxy takes a whole http:// URL, or CONNECT");
	try(url_split(target, to, err));

	const char *authority = target + strlen("http://");
	const char *path = authority + strcspn(authority, "/?#");
	buf_printf(out, "%s %s%s %s\r\nHost: %.*s\r\n", method, *path == '/' ? "" : "/", path,
		   version, (int)(path - authority), authority);
	pass_fields(head, out);
	return 0;
}

bool head_pass_response(const struct buf *head, struct buf *out)
{
	const char *status = is_text(head) && after_prefix(head->data, "HTTP/1.")
				     ? strchr(head->data, ' ')
				     : NULL;

	if (!status || status[1] == '1') {
		buf_add(out, buf_str(head), head->len);
		return !status || after_prefix(status, " 101");
	}
	buf_printf(out, "%.*s\r\n", (int)strcspn(head->data, "\r\n"), head->data);
	pass_fields(head, out);
	return true;
}
