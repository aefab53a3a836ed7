#include "router/bind.h"

#include "proto/policy.h"
#include "router/peer.h"
#include "router/run.h"
#include "router/service/checkout.h"

int bind_check_path(const struct peer *user, const char *path, struct error *err)
{
	return path && peer_has_workspace(user, path)
		       ? 0
		       : fail(err, -EPERM, "%s is outside this user's workspace roots",
			      path ?: "a path");
}

static int check_paths(const struct peer *user, json_t *value, struct error *err)
{
	const char *key;
	json_t *member;

	FOR_ITEMS(item, value)
		try(check_paths(user, item, err));
	json_object_foreach(value, key, member)
		try(check_paths(user, member, err));
	return json_is_string(value) ? bind_check_path(user, json_string_value(value), err) : 0;
}

/* A service's runner has every user's roots, so it is here that one is kept from another's. */
static int hold_jail(struct run *run, json_t *holder, struct error *err)
{
	static const char *const mounts[] = { "ro", "rw", "rootfs", "stage", "home", "placed" };
	json_t *most = json_object_get(run->client, "jail"), *limit;
	const char *name;

	if (!json_is_object(json_object_get(holder, "jail")))
		map_put(holder, "jail", json_object());

	json_t *jail = json_object_get(holder, "jail");
	FOR_EACH(kind, mounts)
		try(check_paths(run->owner,
				run->router->service ? json_object_get(jail, *kind) : NULL, err));
	json_object_foreach(most, name, limit)
		if (!json_is_integer(limit) ||
		    get_int(jail, name, INT64_MAX) > json_integer_value(limit))
			map_put(jail, name, json_incref(limit));
	/* The runner finds a worktree's repository by itself, from files that the user wrote. */
	json_object_del(jail, "roots");
	if (run->router->service && !checkout_of(run))
		map_put(jail, "roots", get_ref(run->client, "roots"));
	if (!get_bool(most, "read_only"))
		return 0;
	json_object_del(jail, "rw");
	return json_object_get(jail, "home")
		       ? fail(err, -EPERM,
			      "this identity's jails are read-only, so none gets a home that lasts")
		       : 0;
}

/* The operator's choice outranks the user's. */
static const char *runner_named(const struct run *run)
{
	return get_str(json_object_get(run->client, "policy"), "runner")
		       ?: get_str(run->asked, "runner");
}

static bool is_fit(const struct run *run, const struct peer *peer, const char *effect)
{
	const char *serves = get_str(peer->status, "model"), *model = get_str(run->asked, "model");

	if (peer->role != ROLE_HANDLER || !peer->status || get_bool(peer->status, "draining") ||
	    !peer_has_effect(peer, effect))
		return false;
	if (peer_has_effect(peer, "shell.run") && runner_named(run))
		return streq(peer->name, runner_named(run));
	if (!run->router->service)
		return true;
	if (peer_has_effect(peer, "model.complete"))
		return model && (!serves || strncmp(serves, model, strcspn(serves, "/") + 1) == 0);
	/* One on another host has other files, and must be asked for. */
	if (peer_has_effect(peer, "shell.run"))
		return !get_str(peer->status, "checkout");
	/* So that a run does not depend on a fetcher that it has no use for. */
	return policy_may_allow(run->parent ? run->parent->policy : run->policy, effect) ||
	       run->relay;
}

/*
 * A delegate works where its parent does. Otherwise `local` comes first, and then the least busy.
 */
static struct peer *choose(struct run *run, const char *effect)
{
	struct peer *peer, *best = NULL;

	if (run->parent)
		return run_handler_for(run->parent, effect);
	LIST_FOREACH(peer, &run->router->peers, link) {
		int preferred = best ? streq(peer->name, "local") - streq(best->name, "local") : 1;

		if (preferred >= 0 && is_fit(run, peer, effect) &&
		    (preferred > 0 || runs_with(peer) < runs_with(best)))
			best = peer;
	}
	return best;
}

static int choose_all(struct run *run, struct error *err)
{
	const char *model = get_str(run->asked, "model"), *asked = get_str(run->asked, "runner");
	struct binding *binding = run->bindings;

	/* Or the run would go ahead without it, and without the checks of its jail. */
	if (run->router->lost)
		return fail(err, -ENOENT, "the handler \"%s\" died before the run had opened",
			    run->router->lost);
	if (asked && !streq(asked, runner_named(run)))
		return fail(err, -EPERM, "this identity's runs go to the runner \"%s\"",
			    runner_named(run));
	for (const struct effect_type *type = effect_types; type->name; type++)
		if (type->served == BY_HANDLER && !run_handler_for(run, type->name) &&
		    binding < &run->bindings[RUN_HANDLERS_MAX - 1] &&
		    (binding->handler = choose(run, type->name)))
			binding++;
	FOR_EACH(each, run->bindings)
		if (each->handler && peer_is_swamped(each->handler))
			return fail(err, -EBUSY, "\"%s\" is too far behind; try again",
				    each->handler->name);
	if (run->ui_id)
		*binding = (struct binding){ run_handler_for(run, "jail.listen"), .ui = true };
	if ((run->router->service || asked) && !run_handler_for(run, "shell.run"))
		return fail(err, -ENOENT, "no runner%s%s is connected. See `ezaf status`",
			    runner_named(run) ? " named " : "", runner_named(run) ?: "");
	if (run->router->service && model && !run_handler_for(run, "model.complete"))
		return fail(err, -ENOENT,
			    "no adapter that serves %s is connected. See `ezaf status`", model);
	return 0;
}

static int choose_and_hold(struct run *run, json_t *ui, struct error *err)
{
	try(choose_all(run, err));
	try(checkout_of(run) ? checkout_adopt(run, err)
			     : bind_check_path(run->owner, get_str(run->asked, "workspace"), err));
	try(hold_jail(run, run->asked, err));
	return run->ui_id ? hold_jail(run, ui, err) : 0;
}

int bind_handlers(struct run *run, struct error *err)
{
	json_t *ui = json_object_get(run->asked, "ui");

	if (choose_and_hold(run, ui, err) < 0) {
		memset(run->bindings, 0, sizeof run->bindings);
		return -EPERM;
	}
	/* The runner builds a UI jail as it would another run's. */
	FOR_EACH(binding, run->bindings)
		peer_send(binding->handler, MSG_OPEN, binding->ui ? run->ui_id : run->id, "",
			  map_of("workspace", get_ref(run->asked, "workspace"), "mode",
				 get_ref(run->asked, "mode"), "model", get_ref(run->asked, "model"),
				 "jail", get_ref(binding->ui ? ui : run->asked, "jail")));
	return 0;
}
