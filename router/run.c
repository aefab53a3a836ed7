#include "router/run.h"

#include <stdarg.h>

#include "common/process.h"
#include "proto/effect.h"
#include "router/header.h"
#include "router/journal.h"
#include "router/peer.h"
#include "router/route.h"

#define RUNS_PER_USER_MAX 2048
/* For the handlers to open a run, and to end it. */
#define PATIENCE_MS 120000

struct run *run_find(struct router *router, const char *id)
{
	return FIND(LIST, &router->runs, id, id);
}

bool run_includes(const struct run *run, const struct peer *peer)
{
	FOR_EACH(binding, run->bindings)
		if (binding->handler == peer)
			return true;
	return peer == run->owner || peer == run->agent;
}

struct peer *run_handler_for(struct run *run, const char *effect)
{
	FOR_EACH(binding, run->bindings)
		if (binding->handler && peer_has_effect(binding->handler, effect))
			return binding->handler;
	return NULL;
}

static void tell_clients(struct run *run, enum message_type type, json_t *body)
{
	peer_send(run->agent, type, run->id, "", json_incref(body));
	peer_send(run->owner, type, run->id, "", body);
}

static void run_free(struct run *run)
{
	LIST_REMOVE(run, link);
	if (run->owner)
		run->owner->runs--;
	if (run->agent)
		run->agent->runs--;
	event_free(run->deadline);
	watch_deinit(&run->watch);
	json_decref(run->asked);
	json_decref(run->facts);
	json_decref(run->ending);
	json_decref(run->totals);
	free(run->id);
	free(run);
}

static void write_end(struct run *run)
{
	json_t *changes = json_object_get(run->ending, "changes");

	journal_count(run, "turns", run->turn);
	journal_count(run, "duration_ms", monotonic_ms() - run->started_ms);
	autojson json_t *clean = journal_redact(&(struct source){ run, "end" }, run->ending);
	journal_write(run, "end", clean,
		      map_of("artifact",
			     json_array_size(changes) > 0 ? hash_of(changes) : json_null(),
			     "totals", json_incref(run->totals)));
	journal_close(run);
}

/* Runs from the loop, when the last handler is done or patience is. */
static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct run *run = context;
	struct router *router = run->router;

	if (run->state == RUN_OPENING) {
		run_abort(run, "its handlers did not open the run in time");
		return;
	}
	FOR_EACH(binding, run->bindings)
		if (binding->handler)
			route_abandon_handler(run, binding->handler, "its handler did not answer");
	if (run->chain.records == 0) {
		closep(&run->ledger);
		tell_clients(run, MSG_FAILED,
			     map_of("reason", val_str(get_str(run->ending, "reason")
							      ?: "it was ended before it opened")));
	} else {
		write_end(run);
		map_put(run->ending, "totals", json_incref(run->totals));
		map_put(run->ending, "head", hash_value(run->chain.head));
		tell_clients(run, MSG_ENDED, json_incref(run->ending));
	}
	run_free(run);
	router_stop_if_idle(router);
}

static void finish_if_done(struct run *run)
{
	FOR_EACH(binding, run->bindings)
		if (binding->handler)
			return;
	event_active(run->deadline, EV_TIMEOUT, 0);
}

/* Takes over `end`, the body of an `end` message. */
static void begin_end(struct run *run, json_t *end)
{
	if (run->state != RUN_ENDING) {
		run->state = RUN_ENDING;
		map_put(run->ending, "outcome", get_ref(end, "outcome"));
		map_put(run->ending, "reason", get_ref(end, "reason"));
		FOR_EACH(binding, run->bindings)
			peer_send(binding->handler, MSG_END, run->id, "", json_incref(end));
		timer_start(run->deadline, PATIENCE_MS);
	}
	json_decref(end);
	finish_if_done(run);
}

void run_abort(struct run *run, const char *format, ...)
{
	struct error reason;
	va_list args;

	va_start(args, format);
	vsnprintf(reason.text, sizeof reason.text, format, args);
	va_end(args);

	json_t *end = map_of("outcome", val_str("aborted"), "reason", val_str(reason.text));
	/* The first failure is the cause. It outranks an orderly end that was under way. */
	if (!streq(get_str(run->ending, "outcome"), "aborted"))
		json_object_update(run->ending, end);
	begin_end(run, end);
}

static bool is_run_id(const char *id)
{
	return id[strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")] ==
	       0;
}

static int check_open(struct peer *user, const struct message *message, struct peer **agent,
		      struct error *err)
{
	const char *workspace = get_str(message->body, "workspace");
	const char *agent_name = get_str(message->body, "agent");

	*agent = agent_name ? peer_find(user->router, ROLE_AGENT, agent_name) : NULL;
	if (!is_run_id(message->run) || run_find(user->router, message->run))
		return fail(err, -EINVAL, "a run needs a new id of letters, digits and hyphens");
	if (user->runs == RUNS_PER_USER_MAX)
		return fail(err, -EMFILE, "a user may have %d runs open", RUNS_PER_USER_MAX);
	if (!peer_has_workspace(user, workspace))
		return fail(err, -EPERM, "%s is outside this user's workspace roots", workspace);
	if (agent_name &&
	    (!*agent || (*agent)->runs > 0 || !streq(get_str((*agent)->grant, "user"), user->name)))
		return fail(err, -EPERM, "this user has no free agent \"%s\"", agent_name);
	return 0;
}

/* The run keeps one handler for each effect that any serves. */
static void bind_handlers(struct run *run)
{
	autojson json_t *open = json_copy(run->asked);
	size_t bound = 0;
	struct peer *peer;

	json_object_del(open, "task");
	json_object_del(open, "secrets");
	for (const struct effect_type *type = effect_types; type->name; type++) {
		LIST_FOREACH(peer, &run->router->peers, link) {
			if (peer->role != ROLE_HANDLER || !peer_has_effect(peer, type->name) ||
			    run_handler_for(run, type->name) || bound == RUN_HANDLERS_MAX)
				continue;
			run->bindings[bound++].handler = peer;
			peer_send(peer, MSG_OPEN, run->id, "", json_incref(open));
		}
	}
}

static void start_if_ready(struct run *run)
{
	struct error err;

	FOR_EACH(binding, run->bindings)
		if (binding->handler && !binding->opened)
			return;
	if (run->state == RUN_OPENING && header_write(run, &err) < 0)
		run_abort(run, "%s", err.text);
	if (run->state != RUN_OPENING)
		return;
	run->state = RUN_LIVE;
	event_del(run->deadline);
	json_object_del(run->facts, "inspect");
	json_object_del(run->facts, "secrets");
	tell_clients(run, MSG_OPENED, json_incref(run->facts));
}

int run_on_open(struct peer *peer, struct run *run, const struct message *message,
		struct error *err)
{
	struct peer *agent;

	if (check_open(peer, message, &agent, err) < 0) {
		peer_send(peer, MSG_FAILED, message->run, "", map_of("reason", val_str(err->text)));
		return 0;
	}
	run = xcalloc(1, sizeof *run);
	*run = (struct run){
		.router = peer->router,
		.id = xstrdup(message->run),
		.asked = json_incref(message->body),
		.facts = json_object(),
		.ending = json_object(),
		.totals = json_object(),
		.owner = peer,
		.agent = agent,
		.fold = agent && get_bool(message->body, "fold"),
		.started_ms = monotonic_ms(),
		.deadline = evtimer_new(peer->router->base, on_deadline, run),
		.ledger = -1,
	};
	LIST_INSERT_HEAD(&peer->router->runs, run, link);
	peer->runs++;
	if (agent)
		agent->runs++;
	timer_start(run->deadline, PATIENCE_MS);
	if (header_add_secrets(run, message->body, err) < 0) {
		run_abort(run, "%s", err->text);
		return 0;
	}
	bind_handlers(run);
	start_if_ready(run);
	return 0;
}

int run_on_opened(struct peer *peer, struct run *run, const struct message *message,
		  struct error *err)
{
	const char *name;
	json_t *fact;

	/* It may be the user's own secrets that left no room. */
	if (run->state == RUN_OPENING && header_add_secrets(run, message->body, err) < 0)
		run_abort(run, "%s", err->text);
	if (run->state != RUN_OPENING)
		return 0;
	json_object_foreach(message->body, name, fact)
		if (json_array_extend(json_object_get(run->facts, name), fact) < 0)
			map_put(run->facts, name, json_incref(fact));
	FOR_EACH(binding, run->bindings)
		binding->opened |= binding->handler == peer;
	start_if_ready(run);
	return 0;
}

static void unbind(struct run *run, const struct peer *handler, const char *reason)
{
	route_abandon_handler(run, handler, reason);
	FOR_EACH(binding, run->bindings)
		if (binding->handler == handler)
			binding->handler = NULL;
}

int run_on_failed(struct peer *peer, struct run *run, const struct message *message,
		  struct error *err)
{
	unbind(run, peer, get_str(message->body, "reason"));
	run_abort(run, "%s", get_str(message->body, "reason"));
	return 0;
}

int run_on_ended(struct peer *peer, struct run *run, const struct message *message,
		 struct error *err)
{
	static const char *const facts[] = { "changes", "changes_complete", "git_changes" };

	if (run->state != RUN_ENDING)
		return fail(err, -EPERM, "only the user may end a run");
	FOR_EACH(fact, facts)
		map_put(run->ending, *fact, get_ref(message->body, *fact));
	unbind(run, peer, "the run ended before its handler answered");
	finish_if_done(run);
	return 0;
}

int run_on_end(struct peer *peer, struct run *run, const struct message *message, struct error *err)
{
	begin_end(run, json_incref(message->body));
	return 0;
}

/* Records the message as it is, under its own name. */
static int record_message(struct run *run, const struct message *message, struct error *err)
{
	const char *type = message_name(message->type);
	autojson json_t *about = map_of("turn", val_int(run->turn));

	if (run->state == RUN_OPENING)
		return fail(err, -EPROTO, "it sent \"%s\" before the run had opened", type);
	journal_write(run, type, about,
		      journal_redact(&(struct source){ run, type }, message->body));
	return 0;
}

int run_on_turn(struct peer *peer, struct run *run, const struct message *message,
		struct error *err)
{
	run->turn++;
	run->interrupted = false;
	return record_message(run, message, err);
}

int run_on_interrupt(struct peer *peer, struct run *run, const struct message *message,
		     struct error *err)
{
	run->interrupted = true;
	route_cancel_agent_effects(run);
	return record_message(run, message, err);
}

int run_on_yield(struct peer *peer, struct run *run, const struct message *message,
		 struct error *err)
{
	return record_message(run, message, err);
}

void run_forget_peer(struct run *run, const struct peer *peer)
{
	if (!run_includes(run, peer))
		return;

	autofree char *reason = xasprintf("the %s \"%s\" died or lost its connection",
					  peer_role_name(peer), peer->name);
	if (peer == run->owner)
		run->owner = NULL;
	if (peer == run->agent)
		run->agent = NULL;
	route_forget_client(run, peer);
	unbind(run, peer, reason);
	/* A client that leaves while its run is ending has cut nothing short. */
	if (peer->role == ROLE_HANDLER || run->state != RUN_ENDING)
		run_abort(run, "%s", reason);
}

void router_stop_if_idle(struct router *router)
{
	if (LIST_EMPTY(&router->runs) && !peer_find(router, ROLE_USER, NULL))
		event_base_loopexit(router->base, NULL);
}
