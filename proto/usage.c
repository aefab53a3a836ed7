#include "proto/usage.h"

#define COUNT_MAX (1LL << 53)

static int64_t bounded(int64_t amount)
{
	return MIN(MAX(amount, 0), COUNT_MAX);
}

void run_usage_add(struct run_usage *used, const char *total, int64_t amount)
{
	used->totals = used->totals ?: json_object();
	map_put(used->totals, total,
		val_int(bounded(bounded(get_int(used->totals, total, 0)) + bounded(amount))));
}

void run_usage_tick(struct run_usage *used, int64_t now_ms)
{
	run_usage_add(used, "duration_ms", used->clock_ms ? bounded(now_ms) - used->clock_ms : 0);
	used->clock_ms = used->clock_ms ? bounded(now_ms) : 0;
}

static void add_usage(struct run_usage *used, json_t *usage, json_t *record)
{
	static const char *const names[] = { "input_tokens", "output_tokens", "cache_read_tokens",
					     "cache_write_tokens" };

	if (!usage)
		return;
	run_usage_add(used, "model_calls", 1);
	FOR_EACH(name, names)
		run_usage_add(used, *name, get_int(usage, *name, 0));
	if (json_object_get(record, "cost_micro"))
		run_usage_add(used, "cost_micro", get_int(record, "cost_micro", 0));
}

void run_usage_count(struct run_usage *used, json_t *record)
{
	const char *type = get_str(record, "type");

	run_usage_tick(used, get_int(record, "time_ms", 0));
	if (streq(type, "header") || streq(type, "resume"))
		used->clock_ms = bounded(get_int(record, "time_ms", 0));
	else if (streq(type, "request"))
		run_usage_add(used, "effects", 1);
	else if (streq(type, "turn"))
		run_usage_add(used, "messages", 1);
	else if (streq(type, "decision") && streq(get_str(record, "action"), "deny"))
		run_usage_add(used, "denied", 1);
	else if (streq(type, "denial"))
		run_usage_add(used, "denials", get_int(record, "dropped", 1));
	else if (streq(type, "leak"))
		run_usage_add(used, "leaks", 1);
	else if (streq(type, "usage"))
		add_usage(used, json_object_get(record, "usage"), record);
	else if (streq(type, "result") && streq(get_str(record, "effect"), "model.complete"))
		add_usage(used, json_object_get(json_object_get(record, "value"), "usage"), record);
	if (!streq(type, "end"))
		return;
	/* It also counts the leaks that had no record. */
	json_object_update(used->totals, json_object_get(record, "totals"));
	used->clock_ms = 0;
}

int64_t usage_cost(json_t *usage, json_t *price)
{
	int64_t input = get_int(price, "input", 0);
	double read = (double)bounded(get_int(usage, "cache_read_tokens", 0));
	double written = (double)bounded(get_int(usage, "cache_write_tokens", 0));
	double fresh = (double)bounded(get_int(usage, "input_tokens", 0)) - read - written;
	double cost = MAX(fresh, 0) * (double)input +
		      read * (double)get_int(price, "cache_read", input) +
		      written * (double)get_int(price, "cache_write", input) +
		      (double)bounded(get_int(usage, "output_tokens", 0)) *
			      (double)get_int(price, "output", 0);

	return (int64_t)MIN(MAX((cost + 999999) / 1e6, 0), (double)COUNT_MAX);
}
