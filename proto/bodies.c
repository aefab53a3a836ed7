#include "proto/bodies.h"

#include "proto/bounds.h"
#include "proto/ledger.h"
#include "proto/pack.h"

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
	autojson json_t *raw = val_map_strings(json_object_get(args, "raw"), val_repair, NULL);
	const char *after = get_str(args, "after");
	json_t *earlier = after ? json_object_get(held, after) : NULL;

	if (!after == !json_object_get(raw, "body") || !after != !json_object_get(raw, "changes"))
		return fail(err, -EINVAL, "give either \"body\", or \"changes\" and \"after\"");
	if (after && !earlier)
		return fail(err, -ESTALE,
			    "the body that \"after\" names is not held; send all of it again");

	autojson json_t *built =
		after ? val_map_strings(earlier, share, NULL) : get_ref(raw, "body");
	FOR_ITEMS(change, json_object_get(raw, "changes"))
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

json_t *body_hold(json_t *held, json_t *args, json_t *body)
{
	/* The arguments hold the name before, so this covers the whole body. */
	json_t *name = hash_of(args);

	map_put_latest(held, json_string_value(name), json_incref(body), BODIES_MAX);
	return name;
}
