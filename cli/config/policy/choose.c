#include "cli/config/policy/choose.h"

#include "cli/config/options.h"
#include "cli/config/policy/file.h"
#include "cli/config/policy/servers.h"
#include "cli/config/settings.h"
#include "proto/policy.h"

static void add_budgets(json_t *policy, json_t *options, json_t *given)
{
	for (const struct flag *key = budget_keys; key->name; key++) {
		autofree char *flag = xasprintf("budget-%s", key->name);

		if (json_object_get(given, flag) ||
		    (json_object_get(options, flag) &&
		     !json_object_get(json_object_get(policy, "budget"), key->operand)))
			map_put(map_member(policy, "budget", json_object), key->operand,
				get_ref(options, flag));
	}
}

static int add_price(json_t *policy, const char *text, bool outranks, struct error *err)
{
	autofree char *copy = xstrdup(text);
	autojson json_t *price = json_object();
	char *rest = copy;

	for (const char *const *key = price_keys; *key && rest; key++) {
		const char *sum = strsep(&rest, ",");

		if (flag_set(&(struct flag){ *key, FLAG_MONEY }, sum + strspn(sum, " "), price,
			     err) < 0)
			return fail_while(err, -EINVAL, "bad --price");
	}
	if (rest || json_object_size(price) < 2)
		return fail(err, -EINVAL,
			    "--price takes the prices of a million tokens in and out, as in 3,15");
	if (outranks)
		json_object_clear(map_member(policy, "prices", json_object));
	if (!json_object_get(map_member(policy, "prices", json_object), "*"))
		map_put(map_member(policy, "prices", json_object), "*", steal(price));
	return 0;
}

int policy_choose(json_t *options, json_t *given, struct error *err)
{
	/* A resumed run's is there already. */
	json_t *policy = get_str(given, "policy") ? NULL : get_ref(options, OPTION_POLICY), *value;
	const char *name;

	if (!policy && get_str(options, "policy"))
		try(policy_load(get_str(options, "policy"), &policy, err));
	map_put(options, OPTION_POLICY, policy = policy ?: policy_default());
	add_budgets(policy, options, given);
	if (get_str(options, "price"))
		try(add_price(policy, get_str(options, "price"), get_str(given, "price"), err));

	autojson json_t *jail = json_deep_copy(json_object_get(policy, "jail"));
	json_object_foreach(jail, name, value)
		if (!json_is_array(value) && !json_object_get(given, name))
			json_object_del(options, name);
	options_fill(options, jail, FOR_JAIL);
	return servers_configure(options, err);
}
