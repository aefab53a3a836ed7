#include "cli/net/proxy.h"

#include "cli/net/head.h"

/* At two effects each, these and the published ones stay within a run's. More callers wait. */
#define PASSAGES_MAX 88
/* How much a client may still send once its server has gone, so that it gets to read why. */
#define LINGER_MAX MiB

struct side {
	struct leg leg;
	struct duct duct;
	struct buf first; /* the proxy's own words, which go out before more of the other side's */
	size_t linger;    /* how much more of its data may be dropped before it is reset */
};

struct passage {
	LIST_ENTRY(passage) link;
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
	struct passage *passage = LIST_FIRST(&relay->passages);

	if (!passage || passage->state != AWAITING_CLIENT) {
		if (relay->proxy_open && relay->passage_count >= PASSAGES_MAX)
			return;
		passage = xcalloc(1, sizeof *passage);
		*passage = (struct passage){
			.relay = relay,
			.client.leg = { &passage->client.duct, on_client, passage },
			.client.linger = LINGER_MAX,
			.server.leg = { &passage->server.duct, on_server, passage }
		};
		LIST_INSERT_HEAD(&relay->passages, passage, link);
		relay->passage_count++;
		leg_request(&passage->client.leg, relay, "jail.listen",
			    map_of("port", val_int(PROXY_PORT)));
	}
	if (!relay->proxy_open)
		leg_cancel(&passage->client.leg);
}

static void side_deinit(struct side *side)
{
	json_decref(side->leg.result);
	duct_deinit(&side->duct);
	buf_free(&side->first);
}

static void passage_free(struct passage *passage)
{
	struct relay *relay = passage->relay;
	json_t *result = passage->client.leg.result;
	bool served = passage->state != AWAITING_CLIENT;

	LIST_REMOVE(passage, link);
	relay->passage_count--;
	if (relay->proxy_open && served)
		listen_again(relay);
	else if (relay->proxy_open && !streq(get_str(result, "status"), "cancelled"))
		relay_tell(relay->proxy_ready ? CONTROL_NOTE : CONTROL_FAILED,
			   get_str(result, "reason") ?: "the proxy has stopped");
	else if (!relay->proxy_open && relay->passage_count == 0)
		relay_tell(CONTROL_DONE, "");
	side_deinit(&passage->client);
	side_deinit(&passage->server);
	buf_free(&passage->head);
	free(passage);
}

/* The proxy answers in the server's place. */
static void refuse(struct passage *passage, const char *status, const char *text)
{
	buf_printf(&passage->client.first,
		   "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		   "Connection: close\r\n\r\nezaf: %s\n",
		   status, strlen(text) + strlen("ezaf: \n"), text);
	json_decref(steal(passage->server.leg.result));
	passage->server.duct.received_end = true;
	passage->state = PASSING;
}

/* Of a refused CONNECT, most clients show only the status line, so that has the flag too. */
static void refuse_for_result(struct passage *passage)
{
	json_t *result = passage->server.leg.result;
	const char *status = get_str(result, "status"), *reason = get_str(result, "reason") ?: "";
	const struct url *to = &passage->to;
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
		relay_note(passage->relay, text);
	refuse(passage, denied ? forbidden : "502 Bad Gateway", text);
}

/* Returns whether the head is all there, or is all that there will be. */
static bool take_head(struct passage *passage, struct side *from)
{
	struct buf *head = &passage->head, *inbox = &from->duct.inbox;

	duct_dispose(&from->duct, head_take(head, inbox->data, inbox->len));
	return head_complete(head) || head->len == HEAD_MAX || from->duct.received_end ||
	       !from->leg.open;
}

static void take_request(struct passage *passage)
{
	struct url *to = &passage->to;
	struct error err;

	if (head_pass_request(&passage->head, to, &passage->server.first, &err) < 0) {
		refuse(passage, "400 Bad Request", err.text);
		return;
	}
	buf_free(&passage->head);
	passage->state = AWAITING_SERVER;
	leg_request(&passage->server.leg, passage->relay, "net.connect",
		    map_of("host", val_str(to->host), "port", val_int(to->port)));
}

/* Returns whether all of the proxy's own words have gone. */
static bool send_first(struct side *to)
{
	if (to->leg.open && to->first.len > 0)
		buf_drop_front(&to->first, duct_send_some(&to->duct, &to->first));
	return to->first.len == 0;
}

/* An end is passed on as an end, and a break as a break, each behind the bytes before it. */
static void forward(struct side *from, struct side *to)
{
	struct buf *inbox = &from->duct.inbox;

	if (!to->leg.open) {
		if (inbox->len > from->linger)
			leg_cancel(&from->leg);
		from->linger -= MIN(inbox->len, from->linger);
		duct_dispose(&from->duct, inbox->len);
	} else if (send_first(to)) {
		duct_dispose(&from->duct, duct_send_some(&to->duct, inbox));
		if (inbox->len == 0 && leg_failed(&from->leg))
			leg_cancel(&to->leg);
		else if (inbox->len == 0 && from->duct.received_end)
			duct_send_end(&to->duct);
	}
}

/* Moves the passage on after anything has happened to it. This may free it. */
static void settle(struct passage *passage)
{
	struct side *client = &passage->client, *server = &passage->server;

	if (passage->state == AWAITING_REQUEST && client->leg.open && !client->leg.cancelled &&
	    take_head(passage, client))
		take_request(passage);
	if (passage->state == AWAITING_SERVER && !server->leg.open)
		refuse_for_result(passage);
	if (passage->state == AWAITING_SERVER && leg_failed(&client->leg))
		leg_cancel(&server->leg);
	/* A client that does not read must not make a flood of interim heads pile up. */
	while (passage->state == AWAITING_RESPONSE && send_first(client) &&
	       take_head(passage, server)) {
		if (head_pass_response(&passage->head, &client->first))
			passage->state = PASSING;
		buf_free(&passage->head);
	}
	if (passage->state == AWAITING_RESPONSE && !client->leg.open)
		passage->state = PASSING;
	if (passage->state >= AWAITING_RESPONSE)
		forward(client, server);
	if (passage->state == PASSING)
		forward(server, client);
	if (!client->leg.open && !server->leg.open)
		passage_free(passage);
}

static void on_client(void *context, const char *event)
{
	struct passage *passage = context;

	if (streq(event, EVENT_LISTENING) && !steal_as(passage->relay->proxy_ready, true))
		relay_tell(CONTROL_DONE, "");
	if (streq(event, EVENT_CONNECTED) && passage->state == AWAITING_CLIENT) {
		passage->state = AWAITING_REQUEST;
		listen_again(passage->relay);
	}
	settle(passage);
}

static void on_server(void *context, const char *event)
{
	struct passage *passage = context;

	if (streq(event, EVENT_CONNECTED) && passage->state == AWAITING_SERVER) {
		bool tunnel = passage->server.first.len == 0;

		if (tunnel)
			buf_puts(&passage->client.first, "HTTP/1.1 200 Connected\r\n\r\n");
		passage->state = tunnel ? PASSING : AWAITING_RESPONSE;
	}
	settle(passage);
}

void proxy_open(struct relay *relay)
{
	relay->proxy_open = true;
	relay->proxy_ready = false;
	listen_again(relay);
}

void proxy_close(struct relay *relay)
{
	struct passage *passage;

	relay->proxy_open = false;
	LIST_FOREACH(passage, &relay->passages, link) {
		leg_cancel(&passage->client.leg);
		leg_cancel(&passage->server.leg);
	}
	listen_again(relay);
}
