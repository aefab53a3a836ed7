/* A desk's connections: its own stdin and stdout, or callers on the UI jail's loopback. */
#include <unistd.h>

#include "cli/signals.h"
#include "cli/surfaces/desk.h"
#include "common/process.h"

/* Of a run's effects, the rest are left for errands. More callers wait. */
#define CALLERS_MAX 64
#define SLOW_BYTES (256 * KiB)
/* A caller that asks and never reads is dropped. */
#define OUTBOX_MAX (64 * MiB)
#define RETRY_MS 50

struct port {
	struct desk *desk;
	uint16_t number;
	const struct protocol *protocol;
	struct event *retry;
};

/* The context of a jail.listen, which becomes a caller's when somebody connects. */
struct line {
	struct port *port;
	struct errand *errand;
	struct caller *caller;
	bool connected;
};

static void caller_free(struct caller *caller)
{
	errands_abandon(caller);
	if (caller->protocol->close)
		caller->protocol->close(caller);
	LIST_REMOVE(caller, link);
	event_clear(&caller->readable);
	event_clear(&caller->tending);
	buf_free(&caller->outbox);
	free(caller->state);
	free(caller);
}

/* From the loop, so that all which one event wrote leaves together. */
static void on_tending(evutil_socket_t fd, short what, void *context)
{
	struct caller *caller = context;
	struct buf *outbox = &caller->outbox;

	if (!caller->line) {
		bool broken = write_out(STDOUT_FILENO, outbox->data, outbox->len) < 0;
		struct error err;

		buf_truncate(outbox, 0);
		if (broken || caller->ending) {
			desk_finish(caller->desk, check_stdout(&err) < 0 ? err.text : NULL);
			caller_free(caller);
			return;
		}
	}
	if (caller->line)
		buf_drop_front(outbox, duct_send_some(&caller->line->duct, outbox));
	if (outbox->len == 0)
		buf_free(outbox);
	if (caller->line && caller->ending && outbox->len == 0)
		duct_send_end(&caller->line->duct);
	if (!caller_is_slow(caller))
		errands_catch_up(caller);
}

static struct caller *caller_new(struct desk *desk, const struct protocol *protocol)
{
	struct caller *caller = xcalloc(1, sizeof *caller);

	*caller = (struct caller){ .desk = desk,
				   .protocol = protocol,
				   .state = xcalloc(1, protocol->size),
				   .tending = evtimer_new(desk->peer.base, on_tending, caller) };
	LIST_INSERT_HEAD(&desk->callers, caller, link);
	return caller;
}

bool desk_is_full(const struct desk *desk)
{
	const struct caller *caller;
	const struct errand *errand;
	size_t held = 0;

	LIST_FOREACH(caller, &desk->callers, link)
		held += caller->outbox.capacity + caller->protocol->holds(caller);
	LIST_FOREACH(errand, &desk->errands, link)
		held += errand->input.capacity;
	return held > DESK_HELD_MAX;
}

void caller_write(struct caller *caller, const void *data, size_t len)
{
	if (caller->line && caller_is_slow(caller) &&
	    (caller->outbox.len > OUTBOX_MAX || desk_is_full(caller->desk)))
		errand_cancel(caller->line);
	else if (!caller->ending)
		buf_add(&caller->outbox, data, len);
	event_active(caller->tending, EV_TIMEOUT, 0);
}

void caller_end(struct caller *caller)
{
	caller->ending = true;
	event_active(caller->tending, EV_TIMEOUT, 0);
}

bool caller_is_slow(const struct caller *caller)
{
	return caller->outbox.len > SLOW_BYTES;
}

static void hear(struct caller *caller, const char *data, size_t len, bool end)
{
	if (len > 0 && !caller->ending)
		caller->protocol->receive(caller, data, len);
	if (len > 0 && !caller->ending && caller->line && desk_is_full(caller->desk)) {
		if (caller->protocol->turn_away)
			caller->protocol->turn_away(caller);
		else
			errand_cancel(caller->line);
		caller_end(caller);
	}
	if (end && !caller->ending && !steal_as(caller->heard_end, true))
		caller->protocol->receive(caller, "", 0);
}

static void on_stdin(evutil_socket_t fd, short what, void *context)
{
	static char data[CHUNK_MAX];
	struct caller *caller = context;
	ssize_t n = read(fd, data, sizeof data);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	event_enable(caller->readable, n > 0);
	hear(caller, data, (size_t)MAX(n, 0), n <= 0);
}

void caller_on_stdio(struct desk *desk, const struct protocol *protocol)
{
	struct caller *caller = caller_new(desk, protocol);

	caller->readable =
		event_new(desk->peer.base, STDIN_FILENO, EV_READ | EV_PERSIST, on_stdin, caller);
	event_add(caller->readable, NULL);
}

static void await_caller(evutil_socket_t fd, short what, void *context);

static void on_line_message(void *context, const struct message *message)
{
	struct line *line = context;
	struct duct *duct = &line->errand->duct;

	if (streq(duct_receive(duct, message), EVENT_CONNECTED) &&
	    !steal_as(line->connected, true)) {
		line->caller = caller_new(line->port->desk, line->port->protocol);
		line->caller->line = line->errand;
		await_caller(-1, 0, line->port);
	}
	if (!line->caller)
		return;
	hear(line->caller, duct->inbox.data, duct->inbox.len, duct->received_end);
	duct_dispose(duct, duct->inbox.len);
	event_active(line->caller->tending, EV_TIMEOUT, 0);
}

static void on_line_result(void *context, json_t *result)
{
	autofree struct line *line = context;

	if (line->caller)
		caller_free(line->caller);
	else if (!streq(get_str(result, "status"), "cancelled"))
		desk_finish(line->port->desk,
			    get_str(result, "reason") ?: "the gateway lost its port");
}

static void await_caller(evutil_socket_t fd, short what, void *context)
{
	static const struct errand_ops ops = { .message = on_line_message,
					       .result = on_line_result };
	struct port *port = context;
	struct caller *caller;
	size_t count = 0;

	LIST_FOREACH(caller, &port->desk->callers, link)
		count++;
	if (count >= CALLERS_MAX) {
		timer_start(port->retry, RETRY_MS);
		return;
	}

	struct line *line = xcalloc(1, sizeof *line);
	line->port = port;
	line->errand = errand_start(port->desk, NULL,
				    map_of("effect", val_str("jail.listen"), "args",
					   map_of("port", val_int(port->number)), "ui", json_true(),
					   "origin", val_str("gateway")),
				    &ops, line);
}

void callers_on_port(struct desk *desk, uint16_t number, const struct protocol *protocol)
{
	struct port *port = xcalloc(1, sizeof *port);

	*port = (struct port){ desk, number, protocol,
			       evtimer_new(desk->peer.base, await_caller, port) };
	await_caller(-1, 0, port);
}
