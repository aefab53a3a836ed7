#include "router/route.h"

#include "proto/effect.h"
#include "proto/pack.h"
#include "router/capture.h"
#include "router/peer.h"
#include "router/policy.h"
#include "router/run.h"

#define OPEN_BYTES_MAX (64 * MiB)

struct effect {
	LIST_ENTRY(effect) link;
	struct run *run;
	char *id;
	const struct effect_type *type; /* NULL for a name that is no effect */
	json_t *about;                  /* the fields that name it in a record */
	struct peer *requester, *handler;
	struct peer *reader; /* of its live output */
	int64_t started_ms;
	size_t size; /* of its arguments */
	bool cancelled;
	struct flow input_flow, output_flow;
	struct capture *input, *outputs[EFFECT_STREAMS_MAX];
};

static struct effect *effect_find(struct run *run, const char *id)
{
	return FIND(LIST, &run->effects, id, id);
}

static void effect_send(struct effect *effect, struct peer *to, enum message_type type,
			json_t *body)
{
	peer_send(to, type, effect->run->id, effect->id, body);
}

static void count_usage(struct run *run, json_t *usage)
{
	static const char *const names[] = { "input_tokens", "output_tokens", "cache_read_tokens",
					     "cache_write_tokens" };

	FOR_EACH(name, names)
		journal_count(run, *name, get_int(usage, *name, 0));
}

/* A vendor signs its reasoning and refuses it if a byte has changed, so that is put back. */
static void restore_reasoning(json_t *redacted, json_t *original)
{
	if (redacted != original)
		map_put(redacted, "reasoning", get_ref(original, "reasoning"));
}

static json_t *redact_args(struct effect *effect, json_t *args)
{
	struct source source = { effect->run, "args", effect->about };
	json_t *clean = journal_redact(&source, args);
	json_t *messages = json_object_get(args, "messages");

	for (size_t i = 0; effect->type && effect->type->egress && i < json_array_size(messages);
	     i++)
		restore_reasoning(json_array_get(json_object_get(clean, "messages"), i),
				  json_array_get(messages, i));
	return clean;
}

static void record_result(struct effect *effect, json_t *result)
{
	bool ok = streq(get_str(result, "status"), "ok");
	bool previews = effect->type && effect->type->previews;
	struct source source = { effect->run, "value", effect->about };
	autojson json_t *streams = json_object();

	capture_finish(effect->input, true, streams);
	FOR_EACH(output, effect->outputs)
		capture_finish(*output, !(previews && ok), streams);

	autojson json_t *clean = journal_redact(&source, result);
	json_t *fields = json_copy(clean);
	if (previews) {
		restore_reasoning(json_object_get(fields, "value"),
				  json_object_get(result, "value"));
		count_usage(effect->run,
			    json_object_get(json_object_get(result, "value"), "usage"));
	}
	map_put(fields, "duration_ms", val_int(monotonic_ms() - effect->started_ms));
	map_put(fields, "streams", json_object_size(streams) > 0 ? steal(streams) : NULL);
	journal_write(effect->run, "result", effect->about, fields);
}

/* The only way that an effect ends. Takes `result` over. */
static void effect_finish(struct effect *effect, json_t *result)
{
	struct run *run = effect->run;

	record_result(effect, result);
	effect_send(effect, effect->requester == effect->reader ? effect->requester : NULL,
		    MSG_RESULT, result);
	LIST_REMOVE(effect, link);
	run->open_effects--;
	run->open_bytes -= effect->size;
	json_decref(effect->about);
	free(effect->id);
	free(effect);
}

static struct effect *effect_new(struct peer *peer, struct run *run, const struct message *message)
{
	struct effect *effect = xcalloc(1, sizeof *effect);
	autojson json_t *about =
		map_of("id", val_str(message->id), "effect", get_ref(message->body, "effect"));

	*effect = (struct effect){
		.run = run,
		.id = xstrdup(message->id),
		.type = effect_type_find(get_str(message->body, "effect")),
		.about = journal_redact(&(struct source){ run, "args" }, about),
		.requester = peer,
		.reader = run->fold ? run->owner : peer,
		.started_ms = monotonic_ms(),
	};
	LIST_INSERT_HEAD(&run->effects, effect, link);
	run->open_effects++;
	return effect;
}

/* The result for a request that is not fit to be decided, or NULL. */
static json_t *check_request(struct effect *effect, json_t *request)
{
	struct run *run = effect->run;
	struct error err;

	if (effect_check(get_str(request, "effect"), json_object_get(request, "args"),
			 &effect->type, &err) < 0)
		return result_failure("error", "%s", err.text);
	if (run->state == RUN_ENDING)
		return result_failure("cancelled", "the run is ending");
	if (run->interrupted && effect->requester == run->agent)
		return result_failure("cancelled", "the user interrupted");
	if (run->open_effects > OPEN_EFFECTS_MAX || run->open_bytes > OPEN_BYTES_MAX)
		return result_failure("error",
				      "a run may have %zu effects open, with %zu MiB of arguments; "
				      "wait for a result first",
				      OPEN_EFFECTS_MAX, OPEN_BYTES_MAX / MiB);
	return NULL;
}

/* Picks the handler, or returns the result that says why there is none. */
static json_t *decide(struct effect *effect)
{
	struct run *run = effect->run;
	const char *name = effect->type->name;
	struct decision decision = policy_decide(run->router->policy, name);
	const char *reason = get_str(decision.rule, "reason") ?: "the policy does not allow it";

	if (!peer_has_effect(effect->requester, name)) {
		decision = (struct decision){ .action = "deny" };
		reason = "this identity may not request it";
	}
	effect->handler = decision.allowed ? run_handler_for(run, name) : NULL;
	if (!journal_write(run, "decision", effect->about,
			   map_of("action", val_str(decision.action), "rule",
				  json_incref(decision.rule) ?: json_null(), "approver",
				  json_null(), "handler",
				  effect->handler ? val_str(effect->handler->name) : json_null())))
		return result_failure("error",
				      "it was not run, because the ledger cannot be written");
	if (!decision.allowed) {
		journal_count(run, "denied", 1);
		return result_failure("denied", "%s is denied: %s", name, reason);
	}
	if (!effect->handler)
		return result_failure("error", "this run has no handler for %s%s", name,
				      effect->type->egress ? "; start it with --model and a key"
							   : "");
	return NULL;
}

int route_on_request(struct peer *peer, struct run *run, const struct message *message,
		     struct error *err)
{
	if (run->state == RUN_OPENING)
		return fail(err, -EPROTO, "it sent a request before the run had opened");
	if (effect_find(run, message->id) || (message->id[0] == '@' && peer != run->owner))
		return fail(err, -EPROTO, "the id \"%s\" is in use, or is the user's", message->id);

	ssize_t size = pack_check_args(message->body, err);
	if (size < 0)
		return fail_while(err, -E2BIG, "its request is beyond the limits");

	struct effect *effect = effect_new(peer, run, message);
	json_t *args = json_object_get(message->body, "args");
	autojson json_t *clean = redact_args(effect, args);
	json_t *call = journal_redact(&(struct source){ run, "args", effect->about },
				      json_object_get(message->body, "call"));
	int64_t seq = run->chain.records;

	run->open_bytes += effect->size = (size_t)size;
	journal_count(run, "effects", 1);
	journal_write(run, "request", effect->about,
		      map_of("args", json_incref(clean), "origin", val_str(peer_role_name(peer)),
			     "turn", val_int(run->turn), "call", call));
	map_put(effect->about, "request", val_int(seq));

	/* Had that write failed, so would the decision's. */
	json_t *refusal = check_request(effect, message->body) ?: decide(effect);
	if (refusal)
		effect_finish(effect, refusal);
	else
		effect_send(effect, effect->handler, MSG_REQUEST,
			    map_of("effect", val_str(effect->type->name), "seq", val_int(seq),
				   "args", json_incref(effect->type->egress ? clean : args)));
	return 0;
}

static void effect_cancel(struct effect *effect)
{
	if (!effect->cancelled)
		effect_send(effect, effect->handler, MSG_CANCEL, NULL);
	effect->cancelled = true;
}

/* Here and below: a client's message may cross its effect's result, so that is no fault. */
int route_on_input(struct peer *peer, struct run *run, const struct message *message,
		   struct error *err)
{
	struct effect *effect = effect_find(run, message->id);
	size_t len;
	const char *text = get_bytes(message->body, "text", &len);

	if (!effect)
		return 0;
	if (peer != effect->requester)
		return fail(err, -EPERM, "it sent input to another's effect");
	try(flow_spend(&effect->input_flow, len, err));
	if (len > 0) {
		effect->input =
			effect->input ?: capture_new(run, effect->about, "input", "stdin", false);
		capture_add(effect->input, text, len);
	}
	effect_send(effect, effect->handler, MSG_INPUT, json_incref(message->body));
	return 0;
}

int route_on_cancel(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err)
{
	struct effect *effect = effect_find(run, message->id);

	if (effect && peer != effect->requester && peer != run->owner)
		return fail(err, -EPERM, "it cancelled another's effect");
	if (effect)
		effect_cancel(effect);
	return 0;
}

int route_on_credit(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err)
{
	struct effect *effect = effect_find(run, message->id);

	if (!effect)
		return 0;
	if (peer != effect->handler && peer != effect->reader)
		return fail(err, -EPERM, "it gave credit for another's effect");

	bool for_input = peer == effect->handler;
	size_t bytes = flow_credit(for_input ? &effect->input_flow : &effect->output_flow,
				   (size_t)get_int(message->body, "bytes", 0));
	/* Only what counted here, or the producer would overrun through no fault of its own. */
	if (bytes > 0)
		effect_send(effect, for_input ? effect->requester : effect->handler, MSG_CREDIT,
			    map_of("bytes", val_int(bytes)));
	return 0;
}

static int find_routed(struct peer *handler, struct run *run, const char *id,
		       struct effect **effect, struct error *err)
{
	*effect = effect_find(run, id);
	if (!*effect || (*effect)->handler != handler)
		return fail(err, -EPERM, "effect \"%s\" was not routed to it", id);
	return 0;
}

int route_on_output(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err)
{
	struct effect *effect;
	size_t len;
	const char *text = get_bytes(message->body, "text", &len);

	try(find_routed(peer, run, message->id, &effect, err));
	int stream = effect_stream_index(effect->type, get_str(message->body, "stream"));
	if (stream < 0)
		return fail(err, -EPROTO, "%s has no such stream", effect->type->name);
	try(flow_spend(&effect->output_flow, len, err));

	if (!effect->outputs[stream])
		effect->outputs[stream] =
			capture_new(run, effect->about, "output", effect->type->streams[stream],
				    effect->type->previews);
	capture_add(effect->outputs[stream], text, len);
	effect_send(effect, effect->reader, MSG_OUTPUT, json_incref(message->body));
	return 0;
}

int route_on_result(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err)
{
	struct effect *effect;

	try(find_routed(peer, run, message->id, &effect, err));
	effect_finish(effect,
		      pack_check_args(message->body, err) < 0
			      ? result_failure("error", "its result was lost: %s", err->text)
			      : json_incref(message->body));
	return 0;
}

int route_on_denial(struct peer *peer, struct run *run, const struct message *message,
		    struct error *err)
{
	int64_t request = get_int(message->body, "request", -1);
	struct effect *effect;

	if (run->state == RUN_OPENING)
		run_abort(run, "its jail met a denial before the run had opened");
	LIST_FOREACH(effect, &run->effects, link)
		if (effect->handler == peer && get_int(effect->about, "request", -1) == request)
			break;

	json_t *about = effect ? effect->about : NULL;
	journal_count(run, "denials", get_int(message->body, "dropped", 1));
	journal_write(run, "denial", about,
		      journal_redact(&(struct source){ run, "denial", about }, message->body));
	return 0;
}

void route_cancel_agent_effects(struct run *run)
{
	struct effect *effect;

	LIST_FOREACH(effect, &run->effects, link)
		if (effect->requester == run->agent)
			effect_cancel(effect);
}

void route_abandon_handler(struct run *run, const struct peer *handler, const char *reason)
{
	LIST_FOREACH_SAFE(effect, &run->effects, link)
		if (effect->handler == handler)
			effect_finish(effect, result_failure("unknown", "%s", reason));
}

void route_forget_client(struct run *run, const struct peer *client)
{
	struct effect *effect;

	LIST_FOREACH(effect, &run->effects, link) {
		if (effect->requester == client)
			effect->requester = NULL;
		if (effect->reader == client)
			effect->reader = NULL;
	}
}
