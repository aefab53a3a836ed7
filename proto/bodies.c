#include "proto/bodies.h"

#include "proto/bounds.h"
#include "proto/effect_args.h"
#include "proto/ledger.h"
#include "proto/pack.h"

#define WEIGHT_MAX (64 * MiB)
/* Jansson's bytes for an empty map, and for any other value or a member's slot. */
#define MAP_WEIGHT 256
#define VALUE_WEIGHT 96

static json_t *share(json_t *string, void *unused)
{
	return json_incref(string);
}

/* Without a `value`, a map loses that member, and a list loses all from there on. */
static bool apply(json_t *into, json_t *change)
{
	json_t *path = json_object_get(change, "at"), *value = json_object_get(change, "value");
	json_t *step = NULL;

	FOR_ITEMS(next, path) {
		if (json_is_string(step))
			into = json_object_get(into, json_string_value(step));
		else if (step)
			into = json_array_get(into, (size_t)json_integer_value(step));
		step = next;
	}

	size_t index = (size_t)json_integer_value(step), size = json_array_size(into);
	if (json_is_object(into) && json_is_string(step)) {
		map_put(into, json_string_value(step), json_incref(value));
		return value || json_object_del(into, json_string_value(step)) == 0;
	}
	if (!json_is_array(into) || !json_is_integer(step) || index > size)
		return false;
	if (value && index == size)
		json_array_append(into, value);
	else if (value)
		json_array_set(into, index, value);
	while (!value && size > index)
		json_array_remove(into, --size);
	return true;
}

int body_build(json_t *held, json_t *args, json_t **body, struct error *err)
{
	struct model_args given = model_args_read(args);
	autojson json_t *repaired = val_map_strings(given.raw, val_repair, NULL);
	struct raw_args raw = raw_args_read(repaired);
	const char *after = given.after;
	json_t *earlier = after ? json_object_get(held, after) : NULL;

	if (!after == !raw.body || !after != !raw.changes)
		return fail(err, -EINVAL, "give either \"body\", or \"changes\" and \"after\"");
	if (after && !earlier)
		return fail(err, -ESTALE,
			    "the body that \"after\" names is not held; send all of it again");

	autojson json_t *built =
		after ? val_map_strings(earlier, share, NULL) : json_incref(raw.body);
	FOR_ITEMS(change, raw.changes)
		if (json_array_size(json_object_get(change, "at")) > ARGS_NESTING_MAX ||
		    !apply(built, change))
			return fail(err, -ESTALE,
				    "changes[%zu] does not fit the body; send all of it again",
				    change_at);
	if (after && pack_check_args(built, err) < 0)
		return fail_while(err, -E2BIG, "the body is beyond the limits");

	*body = steal(built);
	return 0;
}

static size_t member_weight(const char *key, json_t *member)
{
	return VALUE_WEIGHT + strlen(key) + body_weight(member);
}

size_t body_weight(json_t *value)
{
	size_t weight =
		json_is_object(value) ? MAP_WEIGHT : VALUE_WEIGHT + json_string_length(value);
	const char *key;
	json_t *member;

	json_object_foreach(value, key, member)
		weight += member_weight(key, member);
	FOR_ITEMS(item, value)
		weight += body_weight(item);
	return weight;
}

void body_keep(json_t *held, const char *name, json_t *body)
{
	map_put_latest(held, name, json_incref(body), BODIES_MAX);

	size_t weight = body_weight(held);
	while (json_object_size(held) > 1 && weight > WEIGHT_MAX) {
		const char *oldest = json_object_iter_key(json_object_iter(held));

		weight -= member_weight(oldest, json_object_get(held, oldest));
		json_object_del(held, oldest);
	}
}

json_t *body_hold(json_t *held, json_t *args, json_t *body)
{
	/* The arguments hold the name before, so this covers the whole body. */
	json_t *name = hash_of(args);

	body_keep(held, json_string_value(name), body);
	return name;
}
