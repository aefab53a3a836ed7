#include "cli/confined/relay/proxy.h"

#include "cli/confined/relay/proxy_head.h"

/* At two effects each, these and the published ones stay within a run's. More clients wait. */
#define CONNECTIONS_MAX 88
/* How much a client may still send once its server has gone, so that it gets to read why. */
#define LINGER_MAX MiB

/* The socket to the client or to the server, which an effect stands for. */
struct proxy_socket {
	struct relayed_effect effect;
	struct effect_stream stream;
	struct buf outbox; /* what the proxy itself wrote, which goes before the other's bytes */
	size_t linger;     /* how much more of its data may be dropped before it is reset */
};

/* One client of the proxy, and the server that it asks for. */
struct proxy_connection {
	LIST_ENTRY(proxy_connection) link;
	struct relay *relay;
	struct proxy_socket client, server;
	enum {
		AWAITING_CLIENT,
		AWAITING_REQUEST,
		AWAITING_SERVER,
		AWAITING_RESPONSE,
		PASSING,
	} state;
	struct buf head;
	struct url to;
};

static void on_client(void *context, const char *event);
static void on_server(void *context, const char *event);

/* Keeps one jail.listen waiting. To cancel that one is what frees the port. */
static void listen_again(struct relay *relay)
{
	struct proxy_connection *connection = LIST_FIRST(&relay->proxy_connections);

	if (!connection || connection->state != AWAITING_CLIENT) {
		if (relay->proxy_open && relay->proxy_connection_count >= CONNECTIONS_MAX)
			return;
		connection = xcalloc(1, sizeof *connection);
		*connection = (struct proxy_connection){
			.relay = relay,
			.client.effect = { &connection->client.stream, on_client, connection },
			.client.linger = LINGER_MAX,
			.server.effect = { &connection->server.stream, on_server, connection }
		};
		LIST_INSERT_HEAD(&relay->proxy_connections, connection, link);
		relay->proxy_connection_count++;
		relayed_effect_request(&connection->client.effect, relay, "jail.listen",
				       map_of("port", val_int(PROXY_PORT)));
	}
	if (!relay->proxy_open)
		relayed_effect_cancel(&connection->client.effect);
}

static void proxy_socket_deinit(struct proxy_socket *socket)
{
	json_decref(socket->effect.result.map);
	effect_stream_deinit(&socket->stream);
	buf_free(&socket->outbox);
}

static void proxy_connection_free(struct proxy_connection *connection)
{
	struct relay *relay = connection->relay;
	const struct result_message *result = &connection->client.effect.result;
	bool served = connection->state != AWAITING_CLIENT;

	LIST_REMOVE(connection, link);
	relay->proxy_connection_count--;
	if (relay->proxy_open && served)
		listen_again(relay);
	else if (relay->proxy_open && !streq(result->status, "cancelled"))
		relay_tell(relay->proxy_ready ? CONTROL_NOTE : CONTROL_FAILED,
			   result->reason ?: "the proxy has stopped");
	else if (!relay->proxy_open && relay->proxy_connection_count == 0)
		relay_tell(CONTROL_DONE, "");
	proxy_socket_deinit(&connection->client);
	proxy_socket_deinit(&connection->server);
	buf_free(&connection->head);
	free(connection);
}

/* The proxy answers in the server's place. */
static void refuse(struct proxy_connection *connection, const char *status, const char *text)
{
	buf_printf(&connection->client.outbox,
		   "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		   "Connection: close\r\n\r\nezaf: %s\n",
		   status, strlen(text) + strlen("ezaf: \n"), text);
	schema_keep(&connection->server.effect.result, result_message_read(NULL));
	connection->server.stream.received_end = true;
	connection->state = PASSING;
}

/* Of a refused CONNECT, most clients show only the status line, so that has the flag too. */
static void refuse_for_result(struct proxy_connection *connection)
{
	const struct result_message *result = &connection->server.effect.result;
	const char *status = result->status, *reason = result->reason ?: "";
	const struct url *to = &connection->to;
	bool v6 = strchr(to->host, ':'), denied = streq(status, "denied");
	bool by_address = streq(result->code, "address");
	autofree char *place =
		xasprintf("%s%s%s:%u", v6 ? "[" : "", to->host, v6 ? "]" : "", to->port);
	autofree char *forbidden = xasprintf("403 Forbidden without --allow-host %s",
					     by_address ? "for its address" : place);
	autofree char *text =
		!denied ? xasprintf("cannot connect: %s", reason)
		: by_address
			? xasprintf("%s. Give --allow-host for the address too", reason)
			: xasprintf("%s is not allowed (%s). To allow it, give --allow-host %s",
				    place, reason, place);

	if (!streq(status, "cancelled"))
		relay_note(connection->relay, text);
	refuse(connection, denied ? forbidden : "502 Bad Gateway", text);
}

/* Returns whether the head is all there, or is all that there will be. */
static bool take_head(struct proxy_connection *connection, struct proxy_socket *from)
{
	struct buf *head = &connection->head, *inbox = &from->stream.inbox;

	effect_stream_dispose(&from->stream, head_take(head, inbox->data, inbox->len));
	return head_complete(head) || head->len == HEAD_MAX || from->stream.received_end ||
	       !from->effect.open;
}

static void take_request(struct proxy_connection *connection)
{
	struct url *to = &connection->to;
	struct error err;

	if (proxy_pass_request(&connection->head, to, &connection->server.outbox, &err) < 0) {
		refuse(connection, "400 Bad Request", err.text);
		return;
	}
	buf_free(&connection->head);
	connection->state = AWAITING_SERVER;
	relayed_effect_request(&connection->server.effect, connection->relay, "net.connect",
			       map_of("host", val_str(to->host), "port", val_int(to->port)));
}

/* Returns whether all of it has gone. */
static bool send_outbox(struct proxy_socket *to)
{
	if (to->effect.open && to->outbox.len > 0)
		buf_drop_front(&to->outbox, effect_stream_send_some(&to->stream, &to->outbox));
	return to->outbox.len == 0;
}

/* An end is passed on as an end, and a break as a break, each behind the bytes before it. */
static void forward(struct proxy_socket *from, struct proxy_socket *to)
{
	struct buf *inbox = &from->stream.inbox;

	if (!to->effect.open) {
		if (inbox->len > from->linger)
			relayed_effect_cancel(&from->effect);
		from->linger -= MIN(inbox->len, from->linger);
		effect_stream_dispose(&from->stream, inbox->len);
	} else if (send_outbox(to)) {
		effect_stream_dispose(&from->stream, effect_stream_send_some(&to->stream, inbox));
		if (inbox->len == 0 && relayed_effect_failed(&from->effect))
			relayed_effect_cancel(&to->effect);
		else if (inbox->len == 0 && from->stream.received_end)
			effect_stream_send_end(&to->stream);
	}
}

/* Moves the connection on after anything has happened to it. This may free it. */
static void advance(struct proxy_connection *connection)
{
	struct proxy_socket *client = &connection->client, *server = &connection->server;

	if (connection->state == AWAITING_REQUEST && client->effect.open &&
	    !client->effect.cancelled && take_head(connection, client))
		take_request(connection);
	if (connection->state == AWAITING_SERVER && !server->effect.open)
		refuse_for_result(connection);
	if (connection->state == AWAITING_SERVER && relayed_effect_failed(&client->effect))
		relayed_effect_cancel(&server->effect);
	/* A client that does not read must not make a flood of interim heads pile up. */
	while (connection->state == AWAITING_RESPONSE && send_outbox(client) &&
	       take_head(connection, server)) {
		if (proxy_pass_response(&connection->head, &client->outbox))
			connection->state = PASSING;
		buf_free(&connection->head);
	}
	if (connection->state == AWAITING_RESPONSE && !client->effect.open)
		connection->state = PASSING;
	if (connection->state >= AWAITING_RESPONSE)
		forward(client, server);
	if (connection->state == PASSING)
		forward(server, client);
	if (!client->effect.open && !server->effect.open)
		proxy_connection_free(connection);
}

static void on_client(void *context, const char *event)
{
	struct proxy_connection *connection = context;

	if (streq(event, EVENT_LISTENING) && !steal_as(connection->relay->proxy_ready, true))
		relay_tell(CONTROL_DONE, "");
	if (streq(event, EVENT_CONNECTED) && connection->state == AWAITING_CLIENT) {
		connection->state = AWAITING_REQUEST;
		listen_again(connection->relay);
	}
	advance(connection);
}

static void on_server(void *context, const char *event)
{
	struct proxy_connection *connection = context;

	if (streq(event, EVENT_CONNECTED) && connection->state == AWAITING_SERVER) {
		bool tunnel = connection->server.outbox.len == 0;

		if (tunnel)
			buf_puts(&connection->client.outbox, "HTTP/1.1 200 Connected\r\n\r\n");
		connection->state = tunnel ? PASSING : AWAITING_RESPONSE;
	}
	advance(connection);
}

void proxy_open(struct relay *relay)
{
	relay->proxy_open = true;
	relay->proxy_ready = false;
	listen_again(relay);
}

void proxy_close(struct relay *relay)
{
	struct proxy_connection *connection;

	relay->proxy_open = false;
	LIST_FOREACH(connection, &relay->proxy_connections, link) {
		relayed_effect_cancel(&connection->client.effect);
		relayed_effect_cancel(&connection->server.effect);
	}
	listen_again(relay);
}
