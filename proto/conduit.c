#include "proto/conduit.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/process.h"

int listen_on_loopback(uint16_t port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return steal_fd(fd);
}

static void write_inbox(struct conduit *conduit)
{
	struct duct *duct = &conduit->duct;

	while (duct->inbox.len > 0 && !conduit->shut) {
		ssize_t n = send(conduit->fd, duct->inbox.data, duct->inbox.len, MSG_NOSIGNAL);

		if (n < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		/* What the peer said before it left is still read. */
		conduit->shut = n < 0;
		conduit->reset = n < 0 && errno == ECONNRESET;
		duct_dispose(duct, (size_t)MAX(n, 0));
	}
	duct_dispose(duct, duct->inbox.len);
	if (duct->received_end && !steal_as(conduit->shut, true))
		shutdown(conduit->fd, SHUT_WR);
}

void conduit_pump(struct conduit *conduit)
{
	if (!conduit->readable)
		return;
	write_inbox(conduit);
	event_enable(conduit->writable, conduit->duct.inbox.len > 0);
	event_enable(conduit->readable, duct_room(&conduit->duct) > 0);
	if (conduit->shut && conduit->duct.sent_end)
		conduit->done(conduit->context, 0);
}

static void on_writable(evutil_socket_t fd, short what, void *conduit)
{
	conduit_pump(conduit);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	static char data[CHUNK_MAX];
	struct conduit *conduit = context;
	ssize_t n = read(fd, data, duct_room(&conduit->duct));

	if ((n < 0 && errno != EAGAIN && errno != EINTR) || (n == 0 && conduit->reset)) {
		conduit->done(conduit->context, n < 0 ? errno : ECONNRESET);
		return;
	}
	if (n > 0)
		duct_send(&conduit->duct, data, (size_t)n);
	else if (n == 0)
		duct_send_end(&conduit->duct);
	conduit_pump(conduit);
}

void conduit_attach(struct conduit *conduit, struct event_base *base, int fd)
{
	/* Whoever wrote the bytes has already decided when they should go. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	conduit->fd = fd;
	conduit->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, conduit);
	conduit->writable = event_new(base, fd, EV_WRITE, on_writable, conduit);
	if (conduit->duct.side == DUCT_HANDLER)
		duct_send_event(&conduit->duct, EVENT_CONNECTED);
	conduit_pump(conduit);
}

void conduit_deinit(struct conduit *conduit)
{
	static const struct linger reset = { .l_onoff = 1, .l_linger = 0 };

	if (conduit->readable) {
		if (!conduit->shut || !conduit->duct.sent_end)
			setsockopt(conduit->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
		event_clear(&conduit->readable);
		event_clear(&conduit->writable);
		close(conduit->fd);
	}
	duct_deinit(&conduit->duct);
}

json_t *conduit_result(int error)
{
	return error ? result_failure("error", "the connection broke: %s", strerror(error))
		     : result_ok(NULL);
}
