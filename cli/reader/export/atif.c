/*
 * A reply of the model is a step, and the effects of its tool calls are that step's observation.
 * A call's content is first made of its effects' records, and then replaced by what the model is
 * told of it, if the run gets that far.
 */
#include "cli/reader/export/atif.h"

#include <inttypes.h>
#include <time.h>

#include "cli/base/json.h"
#include "cli/ledger/ledger_view.h"
#include "cli/reader/export/new_messages.h"
#include "cli/term/describe.h"
#include "proto/agent.h"
#include "proto/bounds.h"

struct trajectory {
	struct ledger_view view;
	int depth;
	struct error gap; /* why it is not whole, if it is not */
	json_t *steps;
	json_t *reply;      /* the model's latest step, or that of a CLI's start */
	json_t *compaction; /* its step, until the conversation that it left is seen */
	json_t *open;       /* by id: requests, each with what has come of it */
	json_t *answers;    /* by a tool call's id: its place in an observation */
	json_t *heard;      /* the user's messages since the model last replied */
	json_t *prompts;    /* all system prompts so far, as keys */
	json_t *tools, *bodies, *delegates;
	json_t *stray; /* denials and leaks that belong to no tool */
};

static json_t *trajectory_of(const char *run, int depth, const char *head, struct error *gap);

static json_t *pick(json_t *record, const char *const *keys)
{
	json_t *picked = json_object();

	for (; *keys; keys++)
		map_put(picked, *keys, get_ref(record, *keys));
	return picked;
}
#define PICK(record, ...) pick(record, (const char *const[]){ __VA_ARGS__, NULL })

static json_t *text_at(json_t *map, const char *key)
{
	size_t len;
	const char *text = get_bytes(map, key, &len);

	return val_bytes(text, len);
}

static json_t *timestamp_of(json_t *record)
{
	int64_t ms = get_int(record, "time_ms", -1);
	time_t seconds = (time_t)(ms / 1000);
	char text[sizeof "2000-01-01T00:00:00"];
	struct tm parts;

	return ms >= 0 && gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%T", &parts)
		       ? val_printf("%s.%03dZ", text, (int)(ms % 1000))
		       : NULL;
}

static json_t *cost_of(json_t *holder)
{
	int64_t micro = get_int(holder, "cost_micro", -1);

	return micro < 0 ? NULL : json_real((double)micro / 1e6);
}

static bool in_mode(const struct trajectory *t, const char *mode)
{
	return streq(t->view.header.mode, mode);
}

static json_t *add_step(struct trajectory *t, json_t *record, const char *source, json_t *message)
{
	json_t *step = map_of("step_id", val_int(json_array_size(t->steps) + 1), "timestamp",
			      timestamp_of(record), "source", val_str(source), "message", message,
			      "extra", PICK(record, "seq"));

	list_add(t->steps, step);
	return step;
}

static json_t *add_answer(json_t *step, const char *call)
{
	json_t *answer = map_of("source_call_id", val_str(call));

	list_add(map_member(map_member(step, "observation", json_object), "results", json_array),
		 answer);
	return answer;
}

static json_t *add_call(json_t *step, const char *id, const char *name, json_t *arguments)
{
	list_add(map_member(step, "tool_calls", json_array),
		 map_of("tool_call_id", val_str(id), "function_name", val_str(name ?: ""),
			"arguments",
			json_is_object(arguments) ? json_incref(arguments) : json_object()));
	return add_answer(step, id);
}

/* Gemini's answers may have only the tool's name. They come in the order of the calls. */
static json_t *answer_by_name(struct trajectory *t, const char *name)
{
	FOR_ITEMS(call, json_object_get(t->reply, "tool_calls")) {
		json_t *answer = json_object_get(t->answers, get_str(call, "tool_call_id"));

		if (streq(get_str(call, "function_name"), name) &&
		    !get_bool(json_object_get(answer, "extra"), "as_told"))
			return answer;
	}
	return NULL;
}

static void take_message(struct trajectory *t, json_t *record, json_t *message)
{
	const char *role = get_str(message, "role");
	json_t *content = json_object_get(message, "content");

	if (streq(role, "tool")) {
		json_t *answer = json_object_get(t->answers, get_str(message, "id"))
					 ?: answer_by_name(t, get_str(message, "name"));

		if (answer) {
			map_put(answer, "content", json_incref(content));
			map_put(map_member(answer, "extra", json_object), "as_told", json_true());
		}
	} else if (streq(role, "system")) {
		if (!json_object_get(t->prompts, json_string_value(content)))
			add_step(t, record, "system", json_incref(content));
		map_put(t->prompts, json_string_value(content), json_true());
	} else if (!list_has(t->heard, content)) {
		/* To EZAF's own agent, the user speaks in `turn` records. */
		list_add(t->heard, json_incref(content));
		if (t->compaction)
			map_put(add_answer(steal(t->compaction), NULL), "content",
				json_incref(content));
		else
			add_step(t, record, in_mode(t, "agent") ? "system" : "user",
				 json_incref(content));
	}
}

static bool is_summary(const struct trajectory *t, json_t *request)
{
	return in_mode(t, "agent") && after_prefix(get_str(request, "id") ?: "", SUMMARY_ID);
}

static bool only_counts(json_t *request)
{
	return get_bool(json_object_get(json_object_get(request, "args"), "raw"), "count");
}

static void take_prompt(struct trajectory *t, json_t *request)
{
	autojson json_t *news = new_messages_of(json_object_get(request, "args"), t->bodies);

	map_put(request, "body", get_ref(news, "body"));
	if (is_summary(t, request) || only_counts(request))
		return;
	json_object_update(t->tools, json_object_get(news, "tools"));
	FOR_ITEMS(message, json_object_get(news, "messages"))
		take_message(t, request, message);
}

static json_t *reasoning_of(json_t *value)
{
	static const char *const fields[] = { "thinking", "reasoning_content", "text", "summary" };
	autobuf struct buf text = { 0 };

	FOR_ITEMS(block, json_object_get(value, "reasoning")) {
		FOR_EACH(field, fields)
			buf_puts(&text, get_str(block, *field) ?: "");
		FOR_ITEMS(part, json_object_get(block, "summary"))
			buf_puts(&text, get_str(part, "text") ?: "");
	}
	return text.len > 0 ? val_buf(&text) : NULL;
}

static json_t *metrics_of(json_t *result, json_t *usage)
{
	return usage ? map_of("prompt_tokens", val_int(get_int(usage, "input_tokens", 0)),
			      "completion_tokens", val_int(get_int(usage, "output_tokens", 0)),
			      "cached_tokens", val_int(get_int(usage, "cache_read_tokens", 0)),
			      "cost_usd", cost_of(result), "extra",
			      PICK(usage, "cache_write_tokens"))
		     : NULL;
}

static void take_reply(struct trajectory *t, json_t *request, json_t *result)
{
	json_t *value = json_object_get(result, "value"), *usage = json_object_get(value, "usage");
	bool ok = streq(get_str(result, "status"), "ok");

	told_keep(t->bodies, get_str(value, "conversation"), json_object_get(request, "body"));
	if (only_counts(request))
		return;

	json_t *step = add_step(t, result, "agent", text_at(value, "text"));
	json_t *extra = json_object_get(step, "extra");
	json_object_update_new(extra, PICK(result, "status", "code", "reason", "duration_ms"));
	json_object_update_new(extra, PICK(value, "finish"));
	map_put(extra, "summary", is_summary(t, request) ? json_true() : NULL);
	map_put(step, "model_name",
		val_str(get_str(json_object_get(request, "args"), "model")
				?: t->view.settings.model));
	map_put(step, "reasoning_content", reasoning_of(value));
	map_put(step, "metrics", metrics_of(result, usage));
	map_put(step, "llm_call_count", ok ? val_int(1) : NULL);
	FOR_ITEMS(call, json_object_get(value, "tool_calls")) {
		const char *id = get_str(call, "id") ?: "";

		map_put(t->answers, id,
			json_incref(add_call(step, id, get_str(call, "name"),
					     json_object_get(call, "input"))));
	}
	if (ok && !is_summary(t, request)) {
		t->reply = step;
		json_array_clear(t->heard);
	}
}

/* Where an effect's outcome goes. A CLI's effect serves a tool call even if it does not name it. */
static json_t *answer_for(struct trajectory *t, json_t *request)
{
	json_t *args = json_object_get(request, "args");
	json_t *answer = json_object_get(t->answers, get_str(request, "call"));
	autofree char *id = xasprintf("effect-%" PRId64, get_int(request, "seq", 0));

	if (answer)
		return answer;
	if (streq(get_str(request, "origin"), "user") &&
	    !(in_mode(t, "exec") && json_object_get(args, "argv"))) {
		autobuf struct buf words = { 0 };

		describe_request(&words, get_str(request, "effect"),
				 json_object_get(request, "args"));
		return add_answer(add_step(t, request, "system", val_buf(&words)), NULL);
	}
	if (t->view.header.cli) {
		t->reply = t->reply ?: add_step(t, request, "system", val_str("The CLI started."));
		return add_answer(t->reply, NULL);
	}

	json_t *step = add_step(t, request, "agent", val_str(""));
	map_put(step, "llm_call_count", val_int(0));
	return add_call(step, id, get_str(request, "effect"), args);
}

static bool is_machinery(const struct trajectory *t, json_t *request)
{
	return get_bool(request, "ui") || after_prefix(get_str(request, "effect") ?: "", "jail.") ||
	       (in_mode(t, "agent") && streq(get_str(request, "origin"), "agent") &&
		!get_str(request, "call"));
}

static void on_request(struct trajectory *t, json_t *record, json_t *unused)
{
	autojson json_t *request = json_copy(record);

	json_object_del(request, "answer");
	json_object_del(request, "facts");
	json_object_del(request, "output");
	if (streq(get_str(request, "effect"), "model.complete")) {
		take_prompt(t, request);
	} else if (!is_machinery(t, request)) {
		json_t *answer = answer_for(t, request);
		json_t *facts = PICK(request, "seq", "effect", "args", "origin");

		list_add(
			map_member(map_member(answer, "extra", json_object), "effects", json_array),
			facts);
		map_put(request, "facts", json_incref(facts));
		map_put(request, "answer", json_incref(answer));
		map_put(request, "output", json_array());
	} else {
		return;
	}
	map_put(t->open, get_str(record, "id") ?: "", steal(request));
}

static void on_decision(struct trajectory *t, json_t *record, json_t *request)
{
	json_object_update_new(json_object_get(request, "facts"),
			       PICK(record, "action", "rule", "approver", "handler", "args"));
}

static void on_output(struct trajectory *t, json_t *record, json_t *request)
{
	json_t *output = json_object_get(request, "output");
	int64_t skipped = get_int(record, "skipped", 0);

	if (!output || streq(get_str(record, "stream"), "progress"))
		return;
	if (skipped > 0)
		list_add(output, val_printf("\n[... %" PRId64 " bytes cut ...]\n", skipped));
	list_add(output, text_at(record, "text"));
}

static void on_incident(struct trajectory *t, json_t *record, json_t *request)
{
	json_t *facts = json_object_get(request, "facts");

	list_add(facts ? map_member(facts, "incidents", json_array) : t->stray,
		 json_incref(record));
}

/* Its ledger lies beside its parent's, or among the user's runs. */
static void add_delegate(struct trajectory *t, json_t *request, json_t *value)
{
	autofree char *usual =
		xasprintf("%s-%" PRId64, t->view.header.run ?: "", get_int(request, "seq", 0));
	const char *id = get_str(value, "run") ?: usual;
	struct error gap = { 0 };

	if (!run_id_valid(id) || t->depth == DELEGATE_DEPTH_MAX ||
	    json_object_get(t->delegates, id)) {
		error_set(&t->gap, "a delegate's work is not on record");
		return;
	}

	autofree char *ledger = ledger_view_find_delegate(t->view.path, id);
	json_t *child = trajectory_of(ledger, t->depth + 1, get_str(value, "head"), &gap);
	if (*gap.text)
		error_set(&t->gap, "a delegate's ledger is not whole: %.900s", gap.text);
	if (!child)
		return;
	map_put(child, "trajectory_id", val_str(id));
	map_put(t->delegates, id, child);
	map_put(json_object_get(request, "answer"), "subagent_trajectory_ref",
		list_of(map_of("trajectory_id", val_str(id), "session_id", val_str(id))));
}

static void add_ending(struct buf *text, json_t *result)
{
	json_t *value = json_object_get(result, "value");
	size_t len;
	const char *said = get_bytes(value, "text", &len);

	buf_add(text, said, len);
	if (!streq(get_str(result, "status"), "ok") || get_int(value, "exit_code", 0) != 0) {
		buf_puts(text, text->len > 0 && text->data[text->len - 1] != '\n' ? "\n[" : "[");
		describe_result(text, (struct result_record[]){ result_record_read(result) });
		buf_puts(text, "]");
	} else if (json_object_size(value) > 0 && !json_object_get(value, "text") &&
		   !json_object_get(value, "exit_code")) {
		json_line(text, value);
	}
}

static void take_outcome(struct trajectory *t, json_t *request, json_t *result)
{
	json_t *answer = json_object_get(request, "answer"),
	       *facts = json_object_get(request, "facts"),
	       *value = json_object_get(result, "value");
	autobuf struct buf text = { 0 };
	size_t len;
	const char *before = get_bytes(answer, "content", &len);

	json_object_update_new(facts, PICK(result, "status", "code", "reason", "duration_ms"));
	json_object_update_new(facts, PICK(value, "exit_code"));
	if (streq(get_str(facts, "handler"), "delegate") &&
	    (value || !streq(get_str(result, "status"), "error")))
		add_delegate(t, request, value);
	if (get_bool(json_object_get(answer, "extra"), "as_told"))
		return;
	buf_add(&text, before, len);
	FOR_ITEMS(part, json_object_get(request, "output"))
		buf_add(&text, json_string_value(part), json_string_length(part));
	add_ending(&text, result);
	map_put(answer, "content", val_buf(&text));
}

static void on_result(struct trajectory *t, json_t *record, json_t *request)
{
	if (json_object_get(request, "answer"))
		take_outcome(t, request, record);
	else if (request)
		take_reply(t, request, record);
	json_object_del(t->open, get_str(record, "id"));
}

static void on_turn(struct trajectory *t, json_t *record, json_t *unused)
{
	list_add(t->heard, text_at(record, "text"));
	add_step(t, record, "user", text_at(record, "text"));
}

static void on_compaction(struct trajectory *t, json_t *record, json_t *unused)
{
	t->compaction = add_step(t, record, "system", val_str("The conversation was summarised."));

	json_t *extra = json_object_get(t->compaction, "extra");
	json_object_update_new(extra, PICK(record, "messages", "tokens"));
	map_put(extra, "context_management",
		map_of("type", val_str("compaction"), "boundary", val_str("replace")));
}

static void on_interrupt(struct trajectory *t, json_t *record, json_t *unused)
{
	add_step(t, record, "system", val_str("The user interrupted."));
}

static void visit(void *context, const struct record *typed)
{
	json_t *record = typed->map;
	static const struct {
		const char *type;
		void (*take)(struct trajectory *, json_t *record, json_t *request);
	} takers[] = {
		{ "request", on_request },     { "decision", on_decision },
		{ "output", on_output },       { "result", on_result },
		{ "denial", on_incident },     { "leak", on_incident },
		{ "turn", on_turn },           { "compaction", on_compaction },
		{ "interrupt", on_interrupt },
	};
	struct trajectory *t = context;

	FOR_EACH(taker, takers)
		if (streq(taker->type, get_str(record, "type")))
			taker->take(t, record, json_object_get(t->open, get_str(record, "id")));
}

static json_t *values_of(json_t *map)
{
	json_t *list = json_object_size(map) > 0 ? json_array() : NULL, *value;
	const char *key;

	json_object_foreach(map, key, value)
		list_add(list, json_incref(value));
	return list;
}

static json_t *agent_of(const struct trajectory *t)
{
	json_t *header = t->view.header.map, *cli = json_object_get(header, "cli");
	const char *mode = get_str(header, "mode") ?: "?";

	return map_of(
		"name",
		cli                   ? val_str(get_str(cli, "name") ?: "unknown")
		: in_mode(t, "agent") ? val_str("ezaf")
				      : val_printf("ezaf-%s", mode),
		"version",
		val_str((cli ? get_str(cli, "version") : get_str(header, "ezaf")) ?: "unknown"),
		"model_name", val_str(get_str(t->reply, "model_name") ?: get_str(header, "model")),
		"tool_definitions", values_of(t->tools), "extra",
		PICK(header, "ezaf", "mode", "cli", "layers", "policy_hash"));
}

static json_t *document_of(struct trajectory *t)
{
	const struct ledger_view *view = &t->view;
	autojson json_t *totals = run_usage_totals(&view->usage);
	json_t *extra = PICK(view->end.map, "reason", "changes", "artifact");

	if (json_array_size(t->steps) == 0)
		add_step(t, view->header.map, "system", val_str("The run began."));
	map_put(extra, "outcome", val_str(ledger_view_state(view)));
	map_put(extra, "complete", json_boolean(!*t->gap.text));
	map_put(extra, "head", hash_value(view->reader.chain.head));
	map_put(extra, "incidents", json_incref(t->stray));
	/* clang-format off */
	return map_of(
		"schema_version", val_str("ATIF-v1.7"),
		"session_id", val_str(view->header.run),
		"agent", agent_of(t),
		"notes", *t->gap.text ? val_printf("This is only a part of the run: %s", t->gap.text) : NULL,
		"steps", json_incref(t->steps),
		"final_metrics", map_of(
			"total_prompt_tokens", val_int(get_int(totals, "input_tokens", 0)),
			"total_completion_tokens", val_int(get_int(totals, "output_tokens", 0)),
			"total_cached_tokens", val_int(get_int(totals, "cache_read_tokens", 0)),
			"total_cost_usd", cost_of(totals),
			"total_steps", val_int(json_array_size(t->steps)),
			"extra", json_incref(totals)),
		"subagent_trajectories", values_of(t->delegates),
		"extra", extra);
	/* clang-format on */
}

static int read_whole(struct trajectory *t, const char *run, const char *head, struct error *err)
{
	struct ledger_view *view = &t->view;

	try(ledger_view_open(view, run, LEDGER_READ, err));
	return ledger_view_check_whole(view, head, err);
}

/* NULL if not even the header is sound. */
static json_t *trajectory_of(const char *run, int depth, const char *head, struct error *gap)
{
	struct trajectory t = { .view = { visit, &t }, .depth = depth };
	json_t **const lists[] = { &t.steps, &t.heard, &t.stray };
	json_t **const maps[] = {
		&t.open, &t.answers, &t.prompts, &t.tools, &t.bodies, &t.delegates
	};
	autojson json_t *owner = json_array();
	autojson json_t *lost = map_of("status", val_str("unknown"), "reason",
				       val_str("the ledger ends before its result"));
	json_t *request;
	const char *id;

	FOR_EACH(list, lists)
		list_add(owner, **list = json_array());
	FOR_EACH(map, maps)
		list_add(owner, **map = json_object());

	bool whole = read_whole(&t, run, head, gap) == 0;
	json_object_foreach(t.open, id, request)
		if (json_object_get(request, "answer"))
			take_outcome(&t, request, lost);
	if (whole)
		*gap = t.gap;
	else
		t.gap = *gap;

	json_t *document = t.view.header.map ? document_of(&t) : NULL;
	ledger_view_close(&t.view);
	return document;
}

int export_atif(const char *run, struct buf *out, struct error *err)
{
	struct error gap = { 0 };
	autojson json_t *document = trajectory_of(run, 0, NULL, &gap);

	if (document)
		json_line(out, document);
	return *gap.text ? fail(err, -EBADMSG, "%.950s%s", gap.text,
				document ? ". What is sound of it is exported" : "")
			 : 0;
}
