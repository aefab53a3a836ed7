#include "router/delegate.h"

#include <inttypes.h>

#include "router/peer.h"
#include "router/run.h"

#define AT_ONCE_MAX 16

/* It can only narrow: each request must pass the ancestors' policies too. */
static json_t *policy_for(const struct delegate_args *args)
{
	json_t *effects = list_of(val_str("model.complete"));

	if (json_array_extend(effects, args->capabilities) < 0)
		list_add(effects, val_str("*"));
	return map_of("default", val_str("deny"), "rules",
		      list_of(map_of("effect", effects, "action", val_str("allow")),
			      map_of("action", val_str("deny"), "reason",
				     val_str("it is not among this delegate's capabilities"))),
		      "budget", json_incref(args->budget));
}

static json_t *open_for(struct effect *effect)
{
	const struct open_message *parents = &effect->run->asked;
	autojson json_t *clean = effect_clean_args(effect);
	struct delegate_args args = delegate_args_read(clean);

	/* clang-format off */
	return map_of(
		"mode", val_str("agent"),
		"task", json_incref(args.task.value),
		"fold", json_true(),
		"policy", policy_for(&args),
		"workspace", val_str(parents->workspace),
		"model", val_str(parents->model),
		"jail", json_incref(effect->run->jails->settings),
		"secrets", json_incref(parents->secrets),
		"delegate", val_str(parents->delegate),
		"context_tokens", parents->context_tokens >= 0 ? val_int(parents->context_tokens) : NULL,
		"staged", json_boolean(parents->staged));
	/* clang-format on */
}

static int check_room(struct run *parent, const struct peer *agent, const char *id,
		      struct error *err)
{
	size_t depth = 0;

	for (const struct run *run = parent; run; run = run->parent)
		depth++;
	if (!agent || !parent->owner || !parent->asked.model)
		return fail(err, -ENOENT, "a delegate needs a model; start the run with one");
	if (depth > DELEGATE_DEPTH_MAX || strlen(id) > RUN_ID_MAX || run_find(parent->router, id))
		return fail(err, -ELOOP, "delegates nest at most %d deep; do it yourself",
			    DELEGATE_DEPTH_MAX);
	if (agent->runs > AT_ONCE_MAX)
		return fail(err, -EMFILE, "%d delegates may work at once; wait for one",
			    AT_ONCE_MAX);
	return 0;
}

void delegate_start(struct effect *effect)
{
	struct run *parent = effect->run;
	struct peer *agent = peer_agent_of(parent->owner, parent->asked.delegate);
	autofree char *id = xasprintf("%s-%" PRId64, parent->id, effect->seq);
	autojson json_t *body = open_for(effect);
	struct open_message open = open_message_read(body);
	struct error err;

	if (check_room(parent, agent, id, &err) < 0) {
		effect_finish(effect, result_failure("error", "%s", err.text));
		return;
	}
	effect->child = run_new(parent->owner, agent, NULL, id, &open);
	effect->child->parent = parent;
	effect->child->parent_effect = effect;
	run_open(effect->child);
}

void delegate_report(struct run *child)
{
	struct ended_message ended = ended_message_read(child->ending);
	const char *outcome = ended.outcome;
	json_t *result =
		streq(outcome, "done")
			? result_ok(NULL)
			: result_failure(streq(outcome, "cancelled") || streq(outcome, "timeout")
						 ? outcome
						 : "error",
					 "the delegate did not finish: %s",
					 ended.reason ?: outcome);

	map_put(result, "value",
		map_of("run", val_str(child->id), "text",
		       json_incref(yield_message_read(child->report).text.value), "totals",
		       run_usage_totals(&child->usage), "head", val_str(ended.head)));
	child->parent_effect->child = NULL;
	effect_finish(steal(child->parent_effect), result);
}
