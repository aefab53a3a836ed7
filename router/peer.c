#include "router/peer.h"

#include <limits.h>

#include "common/path.h"
#include "proto/pattern.h"
#include "router/decide.h"
#include "router/end.h"
#include "router/route.h"
#include "router/run.h"

static const char *const role_names[ROLE_COUNT] = {
	[ROLE_AGENT] = "agent",
	[ROLE_USER] = "user",
	[ROLE_HANDLER] = "handler",
};

static const struct field grant_fields[] = {
	{ "fd", FIELD_COUNT, REQUIRED },
	{ "name", FIELD_STRING, REQUIRED },
	{ "role", FIELD_STRING, REQUIRED },
	{ "effects", FIELD_STRINGS, REQUIRED },
	{ "roots", FIELD_STRINGS }, /* a user's: where its workspaces may lie */
	{ "user", FIELD_STRING },   /* an agent's: whose runs it may join */
	{ 0 },
};

enum {
	AGENT = 1 << ROLE_AGENT,
	USER = 1 << ROLE_USER,
	HANDLER = 1 << ROLE_HANDLER,
};

/*
 * Who may send what. Anything else drops the peer. Except for `open`, a handler below is called
 * only for a run that the sender is part of.
 */
static const struct {
	unsigned from;
	message_fn *handle;
} authority[MSG_COUNT] = {
	[MSG_OPEN] = { USER, run_on_open },
	[MSG_START] = { USER, run_on_start },
	[MSG_GRANT] = { USER, decide_on_grant },
	[MSG_ANSWER] = { USER, decide_on_answer },
	[MSG_TURN] = { USER, run_on_turn },
	[MSG_INTERRUPT] = { USER, run_on_interrupt },
	[MSG_END] = { USER, end_on_end },
	[MSG_YIELD] = { AGENT, run_on_yield },
	[MSG_COMPACTION] = { AGENT, run_on_note },
	[MSG_REQUEST] = { AGENT | USER, route_on_request },
	[MSG_INPUT] = { AGENT | USER, route_on_input },
	[MSG_CANCEL] = { AGENT | USER, route_on_cancel },
	[MSG_CREDIT] = { AGENT | USER | HANDLER, route_on_credit },
	[MSG_OUTPUT] = { HANDLER, route_on_output },
	[MSG_RESULT] = { AGENT | USER | HANDLER, route_on_result },
	[MSG_DENIAL] = { HANDLER, route_on_denial },
	[MSG_INSPECT] = { HANDLER, end_on_inspect },
	[MSG_OPENED] = { HANDLER, run_on_opened },
	[MSG_FAILED] = { HANDLER, end_on_failed },
	[MSG_ENDED] = { HANDLER, end_on_ended },
};

static bool is_party(struct run *run, const struct peer *peer, const char *id)
{
	return peer->role == ROLE_HANDLER ? run_binding(run, peer, id) != NULL
					  : streq(id, run->id) && run_includes(run, peer);
}

static int on_message(void *context, const struct message *message, struct error *err)
{
	struct peer *peer = context;
	struct run *run = run_find(peer->router, message->run);

	if (!(authority[message->type].from & 1u << peer->role))
		return fail(err, -EPERM, "the %s role may not send \"%s\"", role_names[peer->role],
			    message_name(message->type));
	if (message->type == MSG_OPEN || (run && is_party(run, peer, message->run)))
		return authority[message->type].handle(peer, run, message, err);
	if (run)
		return fail(err, -EPERM, "it is no part of run %s", run->id);
	/* The run may have ended while this was on its way. */
	if (message->type == MSG_REQUEST)
		peer_send(peer, MSG_RESULT, message->run, message->id,
			  result_failure("error", "there is no open run %s", message->run));
	return 0;
}

static void on_closed(void *context, const char *reason)
{
	struct peer *peer = context;
	struct router *router = peer->router;

	if (reason)
		log_line("dropped %s \"%s\": %s", role_names[peer->role], peer->name, reason);
	LIST_REMOVE(peer, link);
	LIST_FOREACH_SAFE(run, &router->runs, link)
		end_without_peer(run, peer);
	channel_free(peer->channel);
	json_decref(peer->grant);
	free(peer);
	router_stop_if_idle(router);
}

int peer_admit(struct router *router, json_t *grant, struct error *err)
{
	static const struct channel_ops ops = { on_message, on_closed };
	enum role role = 0;

	try(schema_check(grant_fields, grant, true, err));
	while (!streq(role_names[role], get_str(grant, "role")))
		if (++role == ROLE_COUNT)
			return fail(err, -EINVAL, "\"role\" must be agent, user or handler");
	if (peer_find(router, role, get_str(grant, "name")))
		return fail(err, -EEXIST, "its name is taken");

	struct peer *peer = xcalloc(1, sizeof *peer);
	*peer = (struct peer){ .router = router,
			       .grant = json_incref(grant),
			       .name = get_str(grant, "name"),
			       .role = role };
	peer->channel = channel_new(router->base, (int)MIN(get_int(grant, "fd", -1), INT_MAX),
				    LINK_ANSWER, &router->identity, &ops, peer);
	LIST_INSERT_HEAD(&router->peers, peer, link);
	return 0;
}

struct peer *peer_find(struct router *router, enum role role, const char *name)
{
	struct peer *peer;

	LIST_FOREACH(peer, &router->peers, link)
		if (peer->role == role && (!name || streq(peer->name, name)))
			return peer;
	return NULL;
}

struct peer *peer_agent_of(const struct peer *user, const char *name)
{
	struct peer *agent = user && name ? peer_find(user->router, ROLE_AGENT, name) : NULL;

	return agent && streq(get_str(agent->grant, "user"), user->name) ? agent : NULL;
}

bool peer_has_effect(const struct peer *peer, const char *effect)
{
	return patterns_match(json_object_get(peer->grant, "effects"), effect);
}

bool peer_has_workspace(const struct peer *peer, const char *path)
{
	autofree char *closed = xasprintf("%s/", path);

	/* Links are the runner's to refuse: it opens the path beneath a root of its own. */
	FOR_ITEMS(root, json_object_get(peer->grant, "roots"))
		if (path_within(path, json_string_value(root)) && !strstr(closed, "/../"))
			return true;
	return false;
}

const char *peer_role_name(const struct peer *peer)
{
	return role_names[peer->role];
}

void peer_send(struct peer *peer, enum message_type type, const char *run, const char *id,
	       json_t *body)
{
	if (peer)
		channel_send(peer->channel, type, run, id, body);
	else
		json_decref(body);
}
