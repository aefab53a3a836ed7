#include "router/effect.h"

#include "router/budget.h"
#include "router/end.h"
#include "router/peer.h"

struct effect *effect_find(struct run *run, const char *id)
{
	return FIND(LIST, &run->effects, id, id);
}

bool effect_is(const struct effect *effect, const char *name)
{
	return effect->type && streq(effect->type->name, name);
}

void effect_send(struct effect *effect, struct peer *to, enum message_type type, json_t *body)
{
	peer_send(to, type,
		  effect->in_ui && to == effect->handler ? effect->run->ui_id : effect->run->id,
		  effect->id, body);
}

/* A vendor signs its reasoning and refuses it if a byte has changed, so that is put back. */
static void restore_reasoning(json_t *redacted, json_t *original)
{
	if (redacted != original)
		map_put(redacted, "reasoning", get_ref(original, "reasoning"));
}

static json_t *redact_args(const struct effect *effect, redactor_hit_fn *hit, void *context)
{
	json_t *clean = redactor_scrub_value(&effect->run->redactor, effect->args, hit, context);
	json_t *messages = json_object_get(effect->args, "messages");

	for (size_t i = 0; effect_is(effect, "model.complete") && i < json_array_size(messages);
	     i++)
		restore_reasoning(json_array_get(json_object_get(clean, "messages"), i),
				  json_array_get(messages, i));
	return clean;
}

static void ignore_hit(void *context, const char *label, const char *encoding)
{
}

json_t *effect_clean_args(const struct effect *effect)
{
	return redact_args(effect, ignore_hit, NULL);
}

/* An agent may say whom it speaks for, but never that it is the user. */
static const char *origin_of(const struct peer *peer, const struct run *run, json_t *request)
{
	static const char *const origins[] = { "gateway", "hook", "mcp", "observed", NULL };

	if (peer != run->agent)
		return "user";
	return in_list(get_str(request, "origin"), origins) ? get_str(request, "origin") : "agent";
}

struct effect *effect_new(struct peer *peer, struct run *run, const struct message *message,
			  size_t size)
{
	struct effect *effect = xcalloc(1, sizeof *effect);
	autojson json_t *about =
		map_of("id", val_str(message->id), "effect", get_ref(message->body, "effect"));

	*effect = (struct effect){
		.run = run,
		.id = xstrdup(message->id),
		.type = effect_type_find(get_str(message->body, "effect")),
		.about = ledger_writer_redact(&(struct source){ run, "args" }, about),
		.args = get_ref(message->body, "args"),
		.requester = peer,
		.reader = run->fold && peer == run->agent ? run->owner : peer,
		.started_ms = monotonic_ms(),
		.size = size,
		.for_ui = get_bool(message->body, "ui"),
		.in_ui = get_bool(message->body, "ui") && run->ui_id,
		.self_served = get_bool(message->body, "serve"),
	};
	LIST_INSERT_HEAD(&run->effects, effect, link);
	run->open_effects++;
	run->open_bytes += size;

	struct source source = { run, "args", effect->about };
	json_t *clean = redact_args(effect, ledger_writer_leak, &source);
	json_t *call = ledger_writer_redact(&source, json_object_get(message->body, "call"));
	int64_t seq = run->chain.records;

	ledger_write(run, "request", effect->about,
		     map_of("args", clean, "origin", val_str(origin_of(peer, run, message->body)),
			    "ui", effect->for_ui ? json_true() : NULL, "turn", val_int(run->turn),
			    "call", call));
	map_put(effect->about, "request", val_int(seq));
	return effect;
}

static void record_result(struct effect *effect, json_t *result)
{
	bool ok = streq(get_str(result, "status"), "ok");
	bool previews = effect->type && effect->type->previews;
	struct source source = { effect->run, "value", effect->about };
	autojson json_t *streams = json_object();
	json_t *value = json_object_get(result, "value");

	capture_finish(effect->input, effect->type && !effect->type->opaque, streams);
	FOR_EACH(output, effect->outputs)
		capture_finish(*output, !(previews && ok) && effect->type && !effect->type->opaque,
			       streams);

	autojson json_t *clean = ledger_writer_redact(&source, result);
	json_t *fields = json_copy(clean);
	if (effect->started && !effect->self_served && effect_is(effect, "model.complete")) {
		restore_reasoning(json_object_get(fields, "value"), value);
		map_put(fields, "cost_micro",
			budget_close_call(effect->run, effect->price,
					  json_object_get(value, "usage")));
	}
	map_put(fields, "duration_ms", val_int(monotonic_ms() - effect->started_ms));
	map_put(fields, "streams", json_object_size(streams) > 0 ? steal(streams) : NULL);
	ledger_write(effect->run, "result", effect->about, fields);
}

void effect_finish(struct effect *effect, json_t *result)
{
	struct run *run = effect->run;

	/* First, so that nothing which recording it sets off can finish it again. */
	LIST_REMOVE(effect, link);
	run->open_effects--;
	run->open_bytes -= effect->size;
	/* The question is withdrawn. */
	if (effect->hash)
		effect_send(effect, run->owner, MSG_CANCEL, NULL);
	record_result(effect, result);
	effect_send(effect, effect->requester == effect->reader ? effect->requester : NULL,
		    MSG_RESULT, result);
	json_decref(effect->about);
	json_decref(effect->args);
	json_decref(effect->rule);
	json_decref(effect->price);
	json_decref(effect->hash);
	json_decref(effect->early);
	free(effect->id);
	free(effect);
	end_if_drained(run);
}

void effect_cancel(struct effect *effect)
{
	if (effect->hash)
		effect_finish(effect,
			      result_failure("cancelled", "it was cancelled before it started"));
	else if (effect->child)
		end_run(effect->child, "cancelled", "its parent cancelled it");
	else if (!steal_as(effect->cancelled, true) && !effect->self_served)
		effect_send(effect, effect->handler, MSG_CANCEL, NULL);
}

json_t *result_not_started(void)
{
	json_t *result = result_failure("cancelled", "the run ended before it started");

	map_put(result, "code", val_str(NOT_STARTED));
	return result;
}
