#include "cli/confined/protocol_server.h"

#include <inttypes.h>

#include "proto/pack.h"

static const struct pending_effect_ops silent = { 0 };

void protocol_server_finish(struct protocol_server *protocol_server, const char *failure)
{
	if (!steal_as(protocol_server->finished, true))
		agent_peer_send(&protocol_server->peer, MSG_YIELD, "",
				map_of("outcome", val_str(failure ? "failed" : "done"), "reason",
				       val_str(failure)));
}

struct pending_effect *pending_effect_start(struct protocol_server *protocol_server,
					    struct connection *connection, json_t *request,
					    const struct pending_effect_ops *ops, void *context)
{
	struct pending_effect *pending = xcalloc(1, sizeof *pending);
	struct error err;

	*pending = (struct pending_effect){ .protocol_server = protocol_server,
					    .connection = connection,
					    .ops = ops,
					    .context = context };
	snprintf(pending->id, sizeof pending->id, "%" PRIu64, ++protocol_server->requests);
	pending->stream =
		(struct effect_stream){ protocol_server->peer.channel, protocol_server->peer.run,
					pending->id, STREAM_REQUESTER };
	LIST_INSERT_HEAD(&protocol_server->pending, pending, link);
	if (connection && !get_str(request, "origin"))
		map_put(request, "origin", val_str(connection->protocol->origin));
	/* The router would drop us for these. It refuses, and records, one that it can read. */
	if (schema_check(FIELDS({ "call", FIELD_STRING }), request, false, &err) < 0)
		json_object_del(request, "call");
	if (!json_is_object(json_object_get(request, "args")) || pack_check_args(request, &err) < 0)
		map_put(request, "args", map_of("arguments too large, or no object", json_true()));
	agent_peer_send(&protocol_server->peer, MSG_REQUEST, pending->id, request);
	return pending;
}

static void send_input(struct pending_effect *pending)
{
	buf_drop_front(&pending->input, effect_stream_send_some(&pending->stream, &pending->input));
	if (pending->input.len > 0)
		return;
	buf_free(&pending->input);
	if (pending->input_ends)
		effect_stream_send_end(&pending->stream);
}

int pending_effect_input(struct pending_effect *pending, const char *data, size_t len, bool end,
			 struct error *err)
{
	if (pending->input.len > FILE_MAX)
		return fail(err, -ENOBUFS, "the command is not reading its input");
	buf_add(&pending->input, data, pending->input_ends ? 0 : len);
	pending->input_ends |= end;
	send_input(pending);
	return 0;
}

void pending_effect_cancel(struct pending_effect *pending)
{
	if (!steal_as(pending->cancelled, true))
		agent_peer_send(&pending->protocol_server->peer, MSG_CANCEL, pending->id, NULL);
}

void pending_effect_answer(struct pending_effect *pending, json_t *result)
{
	agent_peer_send(&pending->protocol_server->peer, MSG_RESULT, pending->id, result);
}

void pending_effects_catch_up(struct connection *connection)
{
	struct pending_effect *pending;

	LIST_FOREACH(pending, &connection->protocol_server->pending, link)
		if (pending->connection == connection)
			effect_stream_dispose(&pending->stream, 0);
}

void pending_effects_abandon(struct connection *connection)
{
	struct pending_effect *pending;

	pending_effects_catch_up(connection);
	LIST_FOREACH(pending, &connection->protocol_server->pending, link) {
		if (pending->connection != connection)
			continue;
		pending->connection = NULL;
		pending->ops = &silent;
		pending_effect_cancel(pending);
	}
}

static void on_output(struct pending_effect *pending, json_t *body)
{
	size_t len;
	const char *text = get_bytes(body, "text", &len);

	if (pending->ops->output)
		pending->ops->output(pending->context, get_str(body, "stream"), text, len);
	pending->stream.owed += len + FLOW_MESSAGE_COST;
	if (!pending->connection || !connection_is_slow(pending->connection))
		effect_stream_dispose(&pending->stream, 0);
}

static void on_result(struct pending_effect *pending, json_t *body)
{
	LIST_REMOVE(pending, link);
	if (pending->ops->result)
		pending->ops->result(pending->context, body);
	effect_stream_deinit(&pending->stream);
	buf_free(&pending->input);
	free(pending);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct protocol_server *protocol_server = (struct protocol_server *)peer;
	struct pending_effect *pending = FIND(LIST, &protocol_server->pending, id, message->id);

	if (message->type == MSG_OPENED)
		protocol_server->opened(protocol_server);
	if (!pending)
		return;
	if (message->type == MSG_RESULT) {
		on_result(pending, message->body);
	} else if (pending->ops->message) {
		pending->ops->message(pending->context, message);
	} else if (message->type == MSG_OUTPUT) {
		on_output(pending, message->body);
	} else if (message->type == MSG_CREDIT) {
		effect_stream_receive(&pending->stream, message);
		send_input(pending);
	} else if (message->type == MSG_REQUEST && pending->ops->serve) {
		pending->ops->serve(pending->context, json_object_get(message->body, "args"));
	} else if (message->type == MSG_REQUEST) {
		pending_effect_answer(pending, result_failure("cancelled", "its caller has gone"));
	}
}

void protocol_server_run(struct protocol_server *protocol_server, const struct agent_start *start)
{
	protocol_server->peer.on_message = on_message;
	protocol_server->settings = start->settings;
	agent_peer_run(&protocol_server->peer, start);
}
