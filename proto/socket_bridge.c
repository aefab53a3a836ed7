#include "proto/socket_bridge.h"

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

static void write_inbox(struct socket_bridge *bridge)
{
	struct effect_stream *stream = &bridge->stream;

	while (stream->inbox.len > 0 && !bridge->shut) {
		ssize_t n = send(bridge->fd, stream->inbox.data, stream->inbox.len, MSG_NOSIGNAL);

		if (n < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		/* What the peer said before it left is still read. */
		bridge->shut = n < 0;
		bridge->reset = n < 0 && errno == ECONNRESET;
		effect_stream_dispose(stream, (size_t)MAX(n, 0));
	}
	effect_stream_dispose(stream, stream->inbox.len);
	if (stream->received_end && !steal_as(bridge->shut, true))
		shutdown(bridge->fd, SHUT_WR);
}

void socket_bridge_pump(struct socket_bridge *bridge)
{
	if (!bridge->readable)
		return;
	write_inbox(bridge);
	event_enable(bridge->writable, bridge->stream.inbox.len > 0);
	event_enable(bridge->readable, effect_stream_room(&bridge->stream) > 0);
	if (bridge->shut && bridge->stream.sent_end)
		bridge->done(bridge->context, 0);
}

static void on_writable(evutil_socket_t fd, short what, void *bridge)
{
	socket_bridge_pump(bridge);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	static char data[CHUNK_MAX];
	struct socket_bridge *bridge = context;
	ssize_t n = read(fd, data, effect_stream_room(&bridge->stream));

	if ((n < 0 && errno != EAGAIN && errno != EINTR) || (n == 0 && bridge->reset)) {
		bridge->done(bridge->context, n < 0 ? errno : ECONNRESET);
		return;
	}
	if (n > 0)
		effect_stream_send(&bridge->stream, data, (size_t)n);
	else if (n == 0)
		effect_stream_send_end(&bridge->stream);
	socket_bridge_pump(bridge);
}

void socket_bridge_attach(struct socket_bridge *bridge, struct event_base *base, int fd)
{
	/* Whoever wrote the bytes has already decided when they should go. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	bridge->fd = fd;
	bridge->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, bridge);
	bridge->writable = event_new(base, fd, EV_WRITE, on_writable, bridge);
	if (bridge->stream.side == STREAM_HANDLER)
		effect_stream_send_event(&bridge->stream, EVENT_CONNECTED);
	socket_bridge_pump(bridge);
}

void socket_bridge_deinit(struct socket_bridge *bridge)
{
	static const struct linger reset = { .l_onoff = 1, .l_linger = 0 };

	if (bridge->readable) {
		if (!bridge->shut || !bridge->stream.sent_end)
			setsockopt(bridge->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
		event_clear(&bridge->readable);
		event_clear(&bridge->writable);
		close(bridge->fd);
	}
	effect_stream_deinit(&bridge->stream);
}

json_t *socket_bridge_result(int error)
{
	return error ? result_failure("error", "the connection broke: %s", strerror(error))
		     : result_ok(NULL);
}
