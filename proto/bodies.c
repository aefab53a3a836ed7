#include "proto/bodies.h"

#include <sodium.h>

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

/* The arguments hold the name before, so this covers the whole body. */
static json_t *name_of(json_t *args)
{
	autobuf struct buf packed = { 0 };
	uint8_t hash[HASH_BYTES];
	struct error unused;

	pack_value(args, &packed, &unused);
	crypto_generichash(hash, sizeof hash, (const uint8_t *)buf_str(&packed), packed.len, NULL,
			   0);
	return hash_value(hash);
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
	json_t *name = name_of(args);

	json_object_del(held, json_string_value(name));
	if (json_object_size(held) == BODIES_MAX)
		json_object_del(held, json_object_iter_key(json_object_iter(held)));
	map_put(held, json_string_value(name), json_incref(body));
	return name;
}
