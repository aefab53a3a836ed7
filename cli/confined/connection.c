/* A protocol server's connections: its own stdin and stdout, or clients on the UI jail's loopback.
 */
#include <unistd.h>

#include "cli/base/signals.h"
#include "cli/confined/protocol_server.h"
#include "common/process.h"

/* Of a run's effects, the rest are left for pending effects. More clients wait. */
#define CONNECTIONS_MAX 64
#define SLOW_BYTES (256 * KiB)
/* A client that asks and never reads is dropped. */
#define OUTBOX_MAX (64 * MiB)
#define RETRY_MS 50

struct port {
	struct protocol_server *protocol_server;
	uint16_t number;
	const struct protocol *protocol;
	struct event *retry;
};

/* The context of a jail.listen, which becomes a client's when somebody connects. */
struct line {
	struct port *port;
	struct pending_effect *pending;
	struct connection *connection;
	bool connected;
};

static void connection_free(struct connection *connection)
{
	pending_effects_abandon(connection);
	if (connection->protocol->close)
		connection->protocol->close(connection);
	LIST_REMOVE(connection, link);
	event_clear(&connection->readable);
	event_clear(&connection->tending);
	buf_free(&connection->outbox);
	free(connection->state);
	free(connection);
}

/* From the loop, so that all which one event wrote leaves together. */
static void on_tending(evutil_socket_t fd, short what, void *context)
{
	struct connection *connection = context;
	struct buf *outbox = &connection->outbox;

	if (!connection->line) {
		bool broken = write_out(STDOUT_FILENO, outbox->data, outbox->len) < 0;
		struct error err;

		buf_truncate(outbox, 0);
		if (broken || connection->ending) {
			protocol_server_finish(connection->protocol_server,
					       check_stdout(&err) < 0 ? err.text : NULL);
			connection_free(connection);
			return;
		}
	}
	if (connection->line)
		buf_drop_front(outbox, effect_stream_send_some(&connection->line->stream, outbox));
	if (outbox->len == 0)
		buf_free(outbox);
	if (connection->line && connection->ending && outbox->len == 0)
		effect_stream_send_end(&connection->line->stream);
	if (!connection_is_slow(connection))
		pending_effects_catch_up(connection);
}

static struct connection *connection_new(struct protocol_server *protocol_server,
					 const struct protocol *protocol)
{
	struct connection *connection = xcalloc(1, sizeof *connection);

	*connection = (struct connection){ .protocol_server = protocol_server,
					   .protocol = protocol,
					   .state = xcalloc(1, protocol->size),
					   .tending = evtimer_new(protocol_server->peer.base,
								  on_tending, connection) };
	LIST_INSERT_HEAD(&protocol_server->connections, connection, link);
	return connection;
}

bool protocol_server_is_full(const struct protocol_server *protocol_server)
{
	const struct connection *connection;
	const struct pending_effect *pending;
	size_t held = 0;

	LIST_FOREACH(connection, &protocol_server->connections, link)
		held += connection->outbox.capacity + connection->protocol->holds(connection);
	LIST_FOREACH(pending, &protocol_server->pending, link)
		held += pending->input.capacity;
	return held > SERVER_HELD_MAX;
}

void connection_write(struct connection *connection, const void *data, size_t len)
{
	if (connection->line && connection_is_slow(connection) &&
	    (connection->outbox.len > OUTBOX_MAX ||
	     protocol_server_is_full(connection->protocol_server)))
		pending_effect_cancel(connection->line);
	else if (!connection->ending)
		buf_add(&connection->outbox, data, len);
	event_active(connection->tending, EV_TIMEOUT, 0);
}

void connection_end(struct connection *connection)
{
	connection->ending = true;
	event_active(connection->tending, EV_TIMEOUT, 0);
}

bool connection_is_slow(const struct connection *connection)
{
	return connection->outbox.len > SLOW_BYTES;
}

static void hear(struct connection *connection, const char *data, size_t len, bool end)
{
	if (len > 0 && !connection->ending)
		connection->protocol->receive(connection, data, len);
	if (len > 0 && !connection->ending && connection->line &&
	    protocol_server_is_full(connection->protocol_server)) {
		if (connection->protocol->turn_away)
			connection->protocol->turn_away(connection);
		else
			pending_effect_cancel(connection->line);
		connection_end(connection);
	}
	if (end && !connection->ending && !steal_as(connection->heard_end, true))
		connection->protocol->receive(connection, "", 0);
}

static void on_stdin(evutil_socket_t fd, short what, void *context)
{
	static char data[CHUNK_MAX];
	struct connection *connection = context;
	ssize_t n = read(fd, data, sizeof data);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	event_enable(connection->readable, n > 0);
	hear(connection, data, (size_t)MAX(n, 0), n <= 0);
}

void connection_on_stdio(struct protocol_server *protocol_server, const struct protocol *protocol)
{
	struct connection *connection = connection_new(protocol_server, protocol);

	connection->readable = event_new(protocol_server->peer.base, STDIN_FILENO,
					 EV_READ | EV_PERSIST, on_stdin, connection);
	event_add(connection->readable, NULL);
}

static void await_connection(evutil_socket_t fd, short what, void *context);

static void on_line_message(void *context, const struct message *message)
{
	struct line *line = context;
	struct effect_stream *stream = &line->pending->stream;

	if (streq(effect_stream_receive(stream, message), EVENT_CONNECTED) &&
	    !steal_as(line->connected, true)) {
		line->connection =
			connection_new(line->port->protocol_server, line->port->protocol);
		line->connection->line = line->pending;
		await_connection(-1, 0, line->port);
	}
	if (!line->connection)
		return;
	hear(line->connection, stream->inbox.data, stream->inbox.len, stream->received_end);
	effect_stream_dispose(stream, stream->inbox.len);
	event_active(line->connection->tending, EV_TIMEOUT, 0);
}

static void on_line_result(void *context, json_t *result)
{
	autofree struct line *line = context;

	if (line->connection)
		connection_free(line->connection);
	else if (!streq(get_str(result, "status"), "cancelled"))
		protocol_server_finish(line->port->protocol_server,
				       get_str(result, "reason") ?: "the gateway lost its port");
}

static void await_connection(evutil_socket_t fd, short what, void *context)
{
	static const struct pending_effect_ops ops = { .message = on_line_message,
						       .result = on_line_result };
	struct port *port = context;
	struct connection *connection;
	size_t count = 0;

	LIST_FOREACH(connection, &port->protocol_server->connections, link)
		count++;
	if (count >= CONNECTIONS_MAX) {
		timer_start(port->retry, RETRY_MS);
		return;
	}

	struct line *line = xcalloc(1, sizeof *line);
	line->port = port;
	line->pending = pending_effect_start(port->protocol_server, NULL,
					     map_of("effect", val_str("jail.listen"), "args",
						    map_of("port", val_int(port->number)), "ui",
						    json_true(), "origin", val_str("gateway")),
					     &ops, line);
}

void connections_on_port(struct protocol_server *protocol_server, uint16_t number,
			 const struct protocol *protocol)
{
	struct port *port = xcalloc(1, sizeof *port);

	*port = (struct port){ protocol_server, number, protocol,
			       evtimer_new(protocol_server->peer.base, await_connection, port) };
	await_connection(-1, 0, port);
}
