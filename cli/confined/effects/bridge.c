#include <unistd.h>

#include "cli/base/json.h"
#include "cli/base/signals.h"
#include "cli/confined/effects/line.h"
#include "cli/confined/peer/peer.h"
#include "cli/confined/peer/roles.h"
#include "common/process.h"
#include "common/text.h"

/* Beyond this much that is waiting to be sent or answered, stdin is left unread. */
#define HELD_MAX (32 * MiB)
#define HELD_PER_LINE KiB
#define READ_SIZE (256 * KiB)
#define FINISHED_MAX 4096
/* What a command may send in a millisecond while the model is being called. */
#define PACED_BYTES (16 * KiB)

struct pending {
	TAILQ_ENTRY(pending) link;
	char *id;
	json_t *request; /* until it is sent: a run may have only so many open */
	size_t size;
	struct buf input;
	json_t *window;
	enum {
		INPUT_OPEN,
		INPUT_ENDING,
		INPUT_ENDED
	} input_state;
	struct flow input_flow, output_flow;
	size_t owed; /* credit for its output */
	bool calls_model;
	json_t *partial; /* by stream: a character that the last output stopped inside */
};

struct bridge {
	struct agent_peer peer; /* first, so that one is the other */
	struct event *readable, *pace;
	struct buf unread;
	size_t line_number, held, open;
	bool overlong, at_end, done;
	TAILQ_HEAD(, pending) pendings;
	json_t *finished; /* the latest ids, for which a late input or cancel is no mistake */
};

static void finish(struct bridge *bridge, const char *failure)
{
	if (!steal_as(bridge->done, true))
		agent_peer_send(&bridge->peer, MSG_YIELD, "",
				map_of("outcome", val_str(failure ? "failed" : "done"), "reason",
				       val_str(failure)));
}

/* Takes `id` and `fields` over. */
static void print(struct bridge *bridge, json_t *id, const char *type, json_t *fields)
{
	autojson json_t *line = map_of("id", id ?: json_null(), "type", val_str(type));
	struct error err;

	json_object_update_new(line, fields);
	if (json_print(line) < 0)
		finish(bridge, check_stdout(&err) < 0
				       ? err.text
				       : "stdout was closed before all results were read");
}

static struct pending *pending_find(struct bridge *bridge, const char *id)
{
	return FIND(TAILQ, &bridge->pendings, id, id);
}

/* Takes `result` over. */
static void pending_finish(struct bridge *bridge, struct pending *pending, json_t *result)
{
	const char *stream;
	json_t *rest;

	json_object_foreach(pending->partial, stream, rest)
		if (json_string_length(rest) > 0)
			print(bridge, val_str(pending->id), "output",
			      map_of("stream", val_str(stream), "text", json_incref(rest)));
	print(bridge, val_str(pending->id), "result", result);
	map_put_latest(bridge->finished, pending->id, json_true(), FINISHED_MAX);

	TAILQ_REMOVE(&bridge->pendings, pending, link);
	bridge->held -= pending->size + pending->input.len;
	bridge->open -= !pending->request;
	buf_free(&pending->input);
	json_decref(pending->request);
	json_decref(pending->window);
	json_decref(pending->partial);
	free(pending->id);
	free(pending);
}

static void send_input(struct bridge *bridge, struct pending *pending)
{
	struct error unused;
	size_t sent = 0;

	while (flow_room(&pending->input_flow) > 0 && pending->input_state != INPUT_ENDED &&
	       (sent < pending->input.len || pending->window ||
		pending->input_state == INPUT_ENDING)) {
		size_t len = MIN(pending->input.len - sent, flow_room(&pending->input_flow));
		json_t *body = steal(pending->window) ?: json_object();

		map_put(body, "text", val_bytes(buf_str(&pending->input) + sent, len));
		sent += len;
		if (sent == pending->input.len && pending->input_state == INPUT_ENDING) {
			map_put(body, "eof", json_true());
			pending->input_state = INPUT_ENDED;
		}
		flow_spend(&pending->input_flow, len, &unused);
		agent_peer_send(&bridge->peer, MSG_INPUT, pending->id, body);
	}
	buf_drop_front(&pending->input, sent);
	bridge->held -= sent;
}

/* Tokens share a socket, a pipe and the processors with all other output, so a flood is slowed. */
static void return_credit(evutil_socket_t fd, short what, void *context)
{
	struct bridge *bridge = context;
	struct pending *pending;
	bool paced = false;

	TAILQ_FOREACH(pending, &bridge->pendings, link)
		paced |= pending->calls_model && !pending->request;
	TAILQ_FOREACH(pending, &bridge->pendings, link) {
		size_t bytes = paced && !pending->calls_model ? MIN(pending->owed, PACED_BYTES)
							      : pending->owed;

		if (bytes == 0)
			continue;
		pending->owed -= bytes;
		agent_peer_send(&bridge->peer, MSG_CREDIT, pending->id,
				map_of("bytes", val_int(bytes)));
		if (paced)
			timer_start(bridge->pace, 1);
	}
}

/* Sends all that may be sent now. */
static void advance(struct bridge *bridge)
{
	struct pending *pending;

	TAILQ_FOREACH(pending, &bridge->pendings, link) {
		if (pending->request && bridge->open == OPEN_EFFECTS_MAX)
			break;
		if (pending->request) {
			agent_peer_send(&bridge->peer, MSG_REQUEST, pending->id,
					steal(pending->request));
			bridge->open++;
		}
		if (bridge->at_end && pending->input_state == INPUT_OPEN)
			pending->input_state = INPUT_ENDING;
		send_input(bridge, pending);
	}
	event_enable(bridge->readable, !bridge->at_end && !bridge->done && bridge->held < HELD_MAX);
	if (bridge->at_end && TAILQ_EMPTY(&bridge->pendings))
		finish(bridge, NULL);
}

static void take_request(struct bridge *bridge, const struct line *line, size_t size)
{
	struct pending *pending = xcalloc(1, sizeof *pending);
	bool reads = get_bool(json_object_get(line->body, "args"), "stdin") ||
		     streq(get_str(line->body, "effect"), "net.connect");

	*pending = (struct pending){ .id = xstrdup(json_string_value(line->id)),
				     .request = json_incref(line->body),
				     .size = size + HELD_PER_LINE,
				     .input_state = reads ? INPUT_OPEN : INPUT_ENDED,
				     .calls_model =
					     streq(get_str(line->body, "effect"), "model.complete"),
				     .partial = json_object() };
	bridge->held += pending->size;
	TAILQ_INSERT_TAIL(&bridge->pendings, pending, link);
}

static void take_input(struct bridge *bridge, struct pending *pending, json_t *body)
{
	size_t len;
	const char *text = get_bytes(body, "text", &len);

	/* As with a pipe that nobody reads. An error would be a second result for this id. */
	if (pending->input_state != INPUT_OPEN)
		return;
	buf_add(&pending->input, text, len);
	bridge->held += len;
	if (get_bool(body, "eof"))
		pending->input_state = INPUT_ENDING;
	if (json_object_get(body, "rows")) {
		json_decref(pending->window);
		pending->window =
			map_of("rows", get_ref(body, "rows"), "cols", get_ref(body, "cols"));
	}
}

static int obey(struct bridge *bridge, const struct line *line, size_t size, struct error *err)
{
	const char *id = json_string_value(line->id);
	struct pending *pending = pending_find(bridge, id);

	if (line->type == MSG_REQUEST && pending)
		return fail(err, -EEXIST, "an open effect has the id \"%s\"; use another", id);
	if (line->type == MSG_REQUEST)
		take_request(bridge, line, size);
	else if (!pending && !json_object_get(bridge->finished, id))
		return fail(err, -ENOENT, "no effect has this id");
	else if (pending && line->type == MSG_INPUT)
		take_input(bridge, pending, line->body);
	else if (pending && pending->request)
		pending_finish(bridge, pending,
			       result_failure("cancelled", "it was cancelled before it started"));
	else if (pending)
		agent_peer_send(&bridge->peer, MSG_CANCEL, id, NULL);
	return 0;
}

static void take_line(struct bridge *bridge, const char *text, size_t len)
{
	__attribute__((cleanup(line_deinit))) struct line line = { 0 };
	struct error err;
	int r = 0;

	if (bridge->line_number++ == 0 && len >= 3 && after_prefix(text, "\xef\xbb\xbf")) {
		text += 3;
		len -= 3;
	}
	text_trim(&text, &len);
	if (steal_as(bridge->overlong, false))
		r = fail(&err, -E2BIG, "it is longer than %zu MiB", LINE_MAX_BYTES / MiB);
	else if (len > 0 && (r = line_parse(&line, text, len, &err)) == 0)
		r = obey(bridge, &line, len, &err);
	/* An open effect's id is kept for its one result. */
	if (r < 0)
		print(bridge,
		      pending_find(bridge, json_string_value(line.id)) ? NULL
								       : json_incref(line.id),
		      "result",
		      result_failure("error", "line %zu: %s", bridge->line_number, err.text));
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct bridge *bridge = context;
	struct buf *unread = &bridge->unread;
	size_t searched = unread->len, start = 0;
	ssize_t n = read(fd, buf_reserve(unread, READ_SIZE), READ_SIZE);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	bridge->at_end = n <= 0;
	if (n > 0)
		buf_commit(unread, (size_t)n);
	else
		buf_puts(unread, "\n");
	for (char *end; (end = memchr(unread->data + searched, '\n', unread->len - searched));) {
		take_line(bridge, unread->data + start, (size_t)(end - unread->data) - start);
		searched = start = (size_t)(end - unread->data) + 1;
	}
	bridge->overlong |= unread->len - start > LINE_MAX_BYTES;
	buf_drop_front(unread, bridge->overlong ? unread->len : start);
	advance(bridge);
}

/* Text stays text even if a chunk ends inside a character. */
static void take_output(struct bridge *bridge, struct pending *pending, json_t *body)
{
	const char *stream = get_str(body, "stream");
	autobuf struct buf text = { 0 };
	size_t len;
	const char *bytes = get_bytes(pending->partial, stream, &len);

	buf_add(&text, bytes, len);
	bytes = get_bytes(body, "text", &len);
	buf_add(&text, bytes, len);

	size_t whole = utf8_whole(text.data, text.len);
	if (!utf8_valid(text.data, whole))
		whole = text.len;
	map_put(pending->partial, stream, val_bytes(text.data + whole, text.len - whole));
	if (whole > 0)
		print(bridge, val_str(pending->id), "output",
		      map_of("stream", val_str(stream), "text", val_bytes(text.data, whole)));
	pending->owed += flow_consume(&pending->output_flow, len);
	if (pending->owed > 0 && !evtimer_pending(bridge->pace, NULL))
		return_credit(-1, EV_TIMEOUT, bridge);
}

static void on_opened(struct bridge *bridge)
{
	struct event_base *base = bridge->peer.base;

	bridge->readable = event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST, on_readable, bridge);
	bridge->pace = evtimer_new(base, return_credit, bridge);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct bridge *bridge = (struct bridge *)peer;
	struct pending *pending = pending_find(bridge, message->id);

	if (message->type == MSG_OPENED)
		on_opened(bridge);
	else if (message->type == MSG_ENDED)
		bridge->done = true;
	else if (!pending)
		return;
	else if (message->type == MSG_OUTPUT)
		take_output(bridge, pending, message->body);
	else if (message->type == MSG_CREDIT)
		flow_credit(&pending->input_flow, (size_t)get_int(message->body, "bytes", 0));
	else if (message->type == MSG_RESULT)
		pending_finish(bridge, pending, json_incref(message->body));
	advance(bridge);
}

void bridge_main(const struct agent_start *start)
{
	static struct bridge bridge = { .peer.on_message = on_message };

	TAILQ_INIT(&bridge.pendings);
	bridge.finished = json_object();
	agent_peer_run(&bridge.peer, start);
	for (struct pending *pending = TAILQ_FIRST(&bridge.pendings), *next; pending;
	     pending = next) {
		next = TAILQ_NEXT(pending, link);
		pending_finish(&bridge, pending, result_failure("unknown", "the run ended first"));
	}
}
