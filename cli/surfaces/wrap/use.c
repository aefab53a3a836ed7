#include "cli/surfaces/wrap/use.h"

#include "cli/surfaces/wrap/native.h"
#include "common/text.h"

/* Of those that are never answered, so that they do not use up a run's open effects. */
#define USES_MAX 128
/* The request to the model has all of it. */
#define ANSWER_MAX (32 * KiB)

static void free_if_done(struct use *use)
{
	if (!use->over || use->errand)
		return;
	LIST_REMOVE(use, link);
	json_decref(use->call);
	json_decref(use->request);
	free(use);
}

static void on_serve(void *context, json_t *args)
{
	struct use *use = context;

	use->running = true;
	if (use->asker)
		use->decided(steal(use->asker), args, NULL);
	else
		errand_answer(use->errand, result_failure("cancelled", "its hook has gone"));
}

static void on_result(void *context, json_t *result)
{
	struct use *use = context;

	use->errand = NULL;
	if (use->asker)
		use->decided(steal(use->asker), NULL, result);
	free_if_done(use);
}

static void start(struct use *use, const char *origin)
{
	static const struct errand_ops ops = { .result = on_result, .serve = on_serve };
	json_t *request = map_of("serve", json_true(), "origin", val_str(origin), "call",
				 get_ref(use->call, "id"));

	json_object_update(request, use->request);
	use->errand = errand_start(use->desk, NULL, request, &ops, use);
}

void use_observe(struct use *use)
{
	use->running = true;
	if (use->request)
		start(use, "observed");
}

void use_ask(struct use *use)
{
	start(use, "hook");
}

/* Takes `result` over. */
static void finish(struct use *use, json_t *result)
{
	autojson json_t *ours = result;

	/* No hook was asked about it, and the ledger is to show that. */
	if (!use->told[BY_HOOK] && !use->running)
		use_observe(use);
	if (use->errand && use->running)
		errand_answer(use->errand, steal(ours));
	else if (use->errand)
		errand_cancel(use->errand);
	use->over = true;
	free_if_done(use);
}

static bool same(json_t *a, json_t *b, const char *key)
{
	return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* The oldest of those that agree best. `by_name` lets one do whose id is another. */
static struct use *match(struct desk *desk, json_t *call, enum witness witness, bool told,
			 bool by_name)
{
	struct use *use, *best = NULL;
	int most = 1;

	LIST_FOREACH(use, &desk->uses, link) {
		bool named =
			same(use->call, call, "name") && (by_name || !get_str(use->call, "id"));
		int score = same(use->call, call, "id") ? 3
			    : named                     ? 1 + same(use->call, call, "input")
							: 0;

		if (!use->over && use->told[witness] == told && score >= most) {
			best = use;
			most = score;
		}
	}
	return best;
}

static void make_room(struct desk *desk)
{
	size_t count = 0;

	LIST_FOREACH_SAFE(use, &desk->uses, link)
		if (!use->over && ++count >= USES_MAX)
			finish(use, result_failure("unknown", "its answer was never seen"));
}

struct use *use_note(struct desk *desk, json_t *call, enum witness witness)
{
	struct use *use = match(desk, call, witness, false, !get_str(call, "id"));

	if (!use) {
		make_room(desk);
		use = xcalloc(1, sizeof *use);
		*use = (struct use){ .desk = desk, .call = json_object() };
		LIST_INSERT_HEAD(&desk->uses, use, link);
	}
	/* What the hook is told is what will run. */
	if (use->told[BY_HOOK]) {
		json_object_update_missing(use->call, call);
	} else {
		json_object_update(use->call, call);
		json_decref(use->request);
		use->request =
			native_request(json_object_get(desk->settings, "profile"), use->call);
	}
	use->told[witness] = true;
	return use;
}

void use_answer(struct desk *desk, json_t *answer, enum witness witness)
{
	struct use *use = match(desk, answer, witness, true, true);
	size_t len;
	const char *text = get_bytes(answer, "text", &len);
	json_t *kept = val_bytes(text, utf8_whole(text, MIN(len, ANSWER_MAX)));
	autojson json_t *result =
		get_bool(answer, "is_error")
			? map_of("status", val_str("error"), "reason", val_str("the tool failed"),
				 "value", map_of("text", kept))
			: result_ok(map_of("text", kept));

	if (use)
		finish(use, steal(result));
}
