#include "proto/tally.h"

#define COUNT_MAX (1LL << 53)

static int64_t bounded(int64_t amount)
{
	return MIN(MAX(amount, 0), COUNT_MAX);
}

void tally_add(struct tally *tally, const char *total, int64_t amount)
{
	tally->totals = tally->totals ?: json_object();
	map_put(tally->totals, total,
		val_int(bounded(bounded(get_int(tally->totals, total, 0)) + bounded(amount))));
}

void tally_tick(struct tally *tally, int64_t now_ms)
{
	tally_add(tally, "duration_ms", tally->clock_ms ? bounded(now_ms) - tally->clock_ms : 0);
	tally->clock_ms = tally->clock_ms ? bounded(now_ms) : 0;
}

static void add_usage(struct tally *tally, json_t *usage, json_t *record)
{
	static const char *const names[] = { "input_tokens", "output_tokens", "cache_read_tokens",
					     "cache_write_tokens" };

	if (!usage)
		return;
	tally_add(tally, "model_calls", 1);
	FOR_EACH(name, names)
		tally_add(tally, *name, get_int(usage, *name, 0));
	if (json_object_get(record, "cost_micro"))
		tally_add(tally, "cost_micro", get_int(record, "cost_micro", 0));
}

void tally_record(struct tally *tally, json_t *record)
{
	const char *type = get_str(record, "type");

	tally_tick(tally, get_int(record, "time_ms", 0));
	if (streq(type, "header") || streq(type, "resume"))
		tally->clock_ms = bounded(get_int(record, "time_ms", 0));
	else if (streq(type, "request"))
		tally_add(tally, "effects", 1);
	else if (streq(type, "turn"))
		tally_add(tally, "messages", 1);
	else if (streq(type, "decision") && streq(get_str(record, "action"), "deny"))
		tally_add(tally, "denied", 1);
	else if (streq(type, "denial"))
		tally_add(tally, "denials", get_int(record, "dropped", 1));
	else if (streq(type, "leak"))
		tally_add(tally, "leaks", 1);
	else if (streq(type, "usage"))
		add_usage(tally, json_object_get(record, "usage"), record);
	else if (streq(type, "result") && streq(get_str(record, "effect"), "model.complete"))
		add_usage(tally, json_object_get(json_object_get(record, "value"), "usage"),
			  record);
	if (!streq(type, "end"))
		return;
	/* It also counts the leaks that had no record. */
	json_object_update(tally->totals, json_object_get(record, "totals"));
	tally->clock_ms = 0;
}

int64_t tally_cost(json_t *usage, json_t *price)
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
