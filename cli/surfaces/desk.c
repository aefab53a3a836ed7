#include "cli/surfaces/desk.h"

#include <inttypes.h>

#include "proto/pack.h"

static const struct errand_ops silent = { 0 };

void desk_finish(struct desk *desk, const char *failure)
{
	if (!steal_as(desk->finished, true))
		agent_peer_send(&desk->peer, MSG_YIELD, "",
				map_of("outcome", val_str(failure ? "failed" : "done"), "reason",
				       val_str(failure)));
}

struct errand *errand_start(struct desk *desk, struct caller *caller, json_t *request,
			    const struct errand_ops *ops, void *context)
{
	struct errand *errand = xcalloc(1, sizeof *errand);
	struct error err;

	*errand = (struct errand){ .desk = desk, .caller = caller, .ops = ops, .context = context };
	snprintf(errand->id, sizeof errand->id, "%" PRIu64, ++desk->requests);
	errand->duct =
		(struct duct){ desk->peer.channel, desk->peer.run, errand->id, DUCT_REQUESTER };
	LIST_INSERT_HEAD(&desk->errands, errand, link);
	if (caller && !get_str(request, "origin"))
		map_put(request, "origin", val_str(caller->protocol->origin));
	/* The router would drop us for these. It refuses, and records, one that it can read. */
	if (schema_check(FIELDS({ "call", FIELD_STRING }), request, false, &err) < 0)
		json_object_del(request, "call");
	if (!json_is_object(json_object_get(request, "args")) || pack_check_args(request, &err) < 0)
		map_put(request, "args", map_of("arguments too large, or no object", json_true()));
	agent_peer_send(&desk->peer, MSG_REQUEST, errand->id, request);
	return errand;
}

static void send_input(struct errand *errand)
{
	buf_drop_front(&errand->input, duct_send_some(&errand->duct, &errand->input));
	if (errand->input.len > 0)
		return;
	buf_free(&errand->input);
	if (errand->input_ends)
		duct_send_end(&errand->duct);
}

int errand_input(struct errand *errand, const char *data, size_t len, bool end, struct error *err)
{
	if (errand->input.len > FILE_MAX)
		return fail(err, -ENOBUFS, "the command is not reading its input");
	buf_add(&errand->input, data, errand->input_ends ? 0 : len);
	errand->input_ends |= end;
	send_input(errand);
	return 0;
}

void errand_cancel(struct errand *errand)
{
	if (!steal_as(errand->cancelled, true))
		agent_peer_send(&errand->desk->peer, MSG_CANCEL, errand->id, NULL);
}

void errand_answer(struct errand *errand, json_t *result)
{
	agent_peer_send(&errand->desk->peer, MSG_RESULT, errand->id, result);
}

void errands_catch_up(struct caller *caller)
{
	struct errand *errand;

	LIST_FOREACH(errand, &caller->desk->errands, link)
		if (errand->caller == caller)
			duct_dispose(&errand->duct, 0);
}

void errands_abandon(struct caller *caller)
{
	struct errand *errand;

	errands_catch_up(caller);
	LIST_FOREACH(errand, &caller->desk->errands, link) {
		if (errand->caller != caller)
			continue;
		errand->caller = NULL;
		errand->ops = &silent;
		errand_cancel(errand);
	}
}

static void on_output(struct errand *errand, json_t *body)
{
	size_t len;
	const char *text = get_bytes(body, "text", &len);

	if (errand->ops->output)
		errand->ops->output(errand->context, get_str(body, "stream"), text, len);
	errand->duct.owed += len + FLOW_MESSAGE_COST;
	if (!errand->caller || !caller_is_slow(errand->caller))
		duct_dispose(&errand->duct, 0);
}

static void on_result(struct errand *errand, json_t *body)
{
	LIST_REMOVE(errand, link);
	if (errand->ops->result)
		errand->ops->result(errand->context, body);
	duct_deinit(&errand->duct);
	buf_free(&errand->input);
	free(errand);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct desk *desk = (struct desk *)peer;
	struct errand *errand = FIND(LIST, &desk->errands, id, message->id);

	if (message->type == MSG_OPENED)
		desk->opened(desk);
	if (!errand)
		return;
	if (message->type == MSG_RESULT) {
		on_result(errand, message->body);
	} else if (errand->ops->message) {
		errand->ops->message(errand->context, message);
	} else if (message->type == MSG_OUTPUT) {
		on_output(errand, message->body);
	} else if (message->type == MSG_CREDIT) {
		duct_receive(&errand->duct, message);
		send_input(errand);
	} else if (message->type == MSG_REQUEST && errand->ops->serve) {
		errand->ops->serve(errand->context, json_object_get(message->body, "args"));
	} else if (message->type == MSG_REQUEST) {
		errand_answer(errand, result_failure("cancelled", "its caller has gone"));
	}
}

void desk_run(struct desk *desk)
{
	desk->peer.on_message = on_message;
	agent_peer_run(&desk->peer);
}
