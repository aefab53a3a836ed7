#include "cli/confined/relay/proxy.h"

#include "cli/confined/relay/head.h"

/* At two effects each, these and the published ones stay within a run's. More clients wait. */
#define CONNECTIONS_MAX 88
/* How much a client may still send once its server has gone, so that it gets to read why. */
#define LINGER_MAX MiB

struct side {
	struct relayed_effect effect;
	struct effect_stream stream;
	struct buf first; /* the proxy's own words, which go out before more of the other side's */
	size_t linger;    /* how much more of its data may be dropped before it is reset */
};

struct proxied {
	LIST_ENTRY(proxied) link;
	struct relay *relay;
	struct side client, server;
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
	struct proxied *proxied = LIST_FIRST(&relay->proxied);

	if (!proxied || proxied->state != AWAITING_CLIENT) {
		if (relay->proxy_open && relay->proxied_count >= CONNECTIONS_MAX)
			return;
		proxied = xcalloc(1, sizeof *proxied);
		*proxied = (struct proxied){
			.relay = relay,
			.client.effect = { &proxied->client.stream, on_client, proxied },
			.client.linger = LINGER_MAX,
			.server.effect = { &proxied->server.stream, on_server, proxied }
		};
		LIST_INSERT_HEAD(&relay->proxied, proxied, link);
		relay->proxied_count++;
		relayed_effect_request(&proxied->client.effect, relay, "jail.listen",
				       map_of("port", val_int(PROXY_PORT)));
	}
	if (!relay->proxy_open)
		relayed_effect_cancel(&proxied->client.effect);
}

static void side_deinit(struct side *side)
{
	json_decref(side->effect.result);
	effect_stream_deinit(&side->stream);
	buf_free(&side->first);
}

static void proxied_free(struct proxied *proxied)
{
	struct relay *relay = proxied->relay;
	json_t *result = proxied->client.effect.result;
	bool served = proxied->state != AWAITING_CLIENT;

	LIST_REMOVE(proxied, link);
	relay->proxied_count--;
	if (relay->proxy_open && served)
		listen_again(relay);
	else if (relay->proxy_open && !streq(get_str(result, "status"), "cancelled"))
		relay_tell(relay->proxy_ready ? CONTROL_NOTE : CONTROL_FAILED,
			   get_str(result, "reason") ?: "the proxy has stopped");
	else if (!relay->proxy_open && relay->proxied_count == 0)
		relay_tell(CONTROL_DONE, "");
	side_deinit(&proxied->client);
	side_deinit(&proxied->server);
	buf_free(&proxied->head);
	free(proxied);
}

/* The proxy answers in the server's place. */
static void refuse(struct proxied *proxied, const char *status, const char *text)
{
	buf_printf(&proxied->client.first,
		   "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		   "Connection: close\r\n\r\nezaf: %s\n",
		   status, strlen(text) + strlen("ezaf: \n"), text);
	json_decref(steal(proxied->server.effect.result));
	proxied->server.stream.received_end = true;
	proxied->state = PASSING;
}

/* Of a refused CONNECT, most clients show only the status line, so that has the flag too. */
static void refuse_for_result(struct proxied *proxied)
{
	json_t *result = proxied->server.effect.result;
	const char *status = get_str(result, "status"), *reason = get_str(result, "reason") ?: "";
	const struct url *to = &proxied->to;
	bool v6 = strchr(to->host, ':'), denied = streq(status, "denied");
	bool by_address = streq(get_str(result, "code"), "address");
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
		relay_note(proxied->relay, text);
	refuse(proxied, denied ? forbidden : "502 Bad Gateway", text);
}

/* Returns whether the head is all there, or is all that there will be. */
static bool take_head(struct proxied *proxied, struct side *from)
{
	struct buf *head = &proxied->head, *inbox = &from->stream.inbox;

	effect_stream_dispose(&from->stream, head_take(head, inbox->data, inbox->len));
	return head_complete(head) || head->len == HEAD_MAX || from->stream.received_end ||
	       !from->effect.open;
}

static void take_request(struct proxied *proxied)
{
	struct url *to = &proxied->to;
	struct error err;

	if (head_pass_request(&proxied->head, to, &proxied->server.first, &err) < 0) {
		refuse(proxied, "400 Bad Request", err.text);
		return;
	}
	buf_free(&proxied->head);
	proxied->state = AWAITING_SERVER;
	relayed_effect_request(&proxied->server.effect, proxied->relay, "net.connect",
			       map_of("host", val_str(to->host), "port", val_int(to->port)));
}

/* Returns whether all of the proxy's own words have gone. */
static bool send_first(struct side *to)
{
	if (to->effect.open && to->first.len > 0)
		buf_drop_front(&to->first, effect_stream_send_some(&to->stream, &to->first));
	return to->first.len == 0;
}

/* An end is passed on as an end, and a break as a break, each behind the bytes before it. */
static void forward(struct side *from, struct side *to)
{
	struct buf *inbox = &from->stream.inbox;

	if (!to->effect.open) {
		if (inbox->len > from->linger)
			relayed_effect_cancel(&from->effect);
		from->linger -= MIN(inbox->len, from->linger);
		effect_stream_dispose(&from->stream, inbox->len);
	} else if (send_first(to)) {
		effect_stream_dispose(&from->stream, effect_stream_send_some(&to->stream, inbox));
		if (inbox->len == 0 && relayed_effect_failed(&from->effect))
			relayed_effect_cancel(&to->effect);
		else if (inbox->len == 0 && from->stream.received_end)
			effect_stream_send_end(&to->stream);
	}
}

/* Moves the connection on after anything has happened to it. This may free it. */
static void settle(struct proxied *proxied)
{
	struct side *client = &proxied->client, *server = &proxied->server;

	if (proxied->state == AWAITING_REQUEST && client->effect.open &&
	    !client->effect.cancelled && take_head(proxied, client))
		take_request(proxied);
	if (proxied->state == AWAITING_SERVER && !server->effect.open)
		refuse_for_result(proxied);
	if (proxied->state == AWAITING_SERVER && relayed_effect_failed(&client->effect))
		relayed_effect_cancel(&server->effect);
	/* A client that does not read must not make a flood of interim heads pile up. */
	while (proxied->state == AWAITING_RESPONSE && send_first(client) &&
	       take_head(proxied, server)) {
		if (head_pass_response(&proxied->head, &client->first))
			proxied->state = PASSING;
		buf_free(&proxied->head);
	}
	if (proxied->state == AWAITING_RESPONSE && !client->effect.open)
		proxied->state = PASSING;
	if (proxied->state >= AWAITING_RESPONSE)
		forward(client, server);
	if (proxied->state == PASSING)
		forward(server, client);
	if (!client->effect.open && !server->effect.open)
		proxied_free(proxied);
}

static void on_client(void *context, const char *event)
{
	struct proxied *proxied = context;

	if (streq(event, EVENT_LISTENING) && !steal_as(proxied->relay->proxy_ready, true))
		relay_tell(CONTROL_DONE, "");
	if (streq(event, EVENT_CONNECTED) && proxied->state == AWAITING_CLIENT) {
		proxied->state = AWAITING_REQUEST;
		listen_again(proxied->relay);
	}
	settle(proxied);
}

static void on_server(void *context, const char *event)
{
	struct proxied *proxied = context;

	if (streq(event, EVENT_CONNECTED) && proxied->state == AWAITING_SERVER) {
		bool tunnel = proxied->server.first.len == 0;

		if (tunnel)
			buf_puts(&proxied->client.first, "HTTP/1.1 200 Connected\r\n\r\n");
		proxied->state = tunnel ? PASSING : AWAITING_RESPONSE;
	}
	settle(proxied);
}

void proxy_open(struct relay *relay)
{
	relay->proxy_open = true;
	relay->proxy_ready = false;
	listen_again(relay);
}

void proxy_close(struct relay *relay)
{
	struct proxied *proxied;

	relay->proxy_open = false;
	LIST_FOREACH(proxied, &relay->proxied, link) {
		relayed_effect_cancel(&proxied->client.effect);
		relayed_effect_cancel(&proxied->server.effect);
	}
	listen_again(relay);
}
