#include "cli/confined/gateway/earlier.h"

#include "proto/pack.h"

static void compare(json_t *changes, json_t *path, json_t *from, json_t *to);

/* Takes `step` over. */
static void compare_at(json_t *changes, json_t *path, json_t *step, json_t *from, json_t *to)
{
	list_add(path, step);
	compare(changes, path, from, to);
	json_array_remove(path, json_array_size(path) - 1);
}

/* The order of a map's members is part of the prompt, and so of the vendor's cache. */
static bool keeps_order(json_t *from, json_t *to)
{
	void *next = json_object_iter(to);
	const char *key;
	json_t *value;

	json_object_foreach(from, key, value) {
		if (!json_object_get(to, key))
			continue;
		if (!streq(key, json_object_iter_key(next)))
			return false;
		next = json_object_iter_next(to, next);
	}
	return true;
}

static void compare(json_t *changes, json_t *path, json_t *from, json_t *to)
{
	size_t size = json_array_size(to);
	const char *key;
	json_t *value;

	if (json_is_object(from) && json_is_object(to) &&
	    (json_array_size(path) == 0 || keeps_order(from, to))) {
		json_object_foreach(from, key, value)
			if (!json_object_get(to, key))
				compare_at(changes, path, val_str(key), value, NULL);
		json_object_foreach(to, key, value)
			compare_at(changes, path, val_str(key), json_object_get(from, key), value);
	} else if (json_is_array(from) && json_is_array(to)) {
		for (size_t i = 0; i < size + (json_array_size(from) > size); i++)
			compare_at(changes, path, val_int(i), json_array_get(from, i),
				   json_array_get(to, i));
	} else if (json_is_object(to) || !json_equal(from, to)) {
		list_add(changes, map_of("at", json_copy(path), "value", json_incref(to)));
	}
}

json_t *changes_between(json_t *from, json_t *to)
{
	autojson json_t *path = json_array();
	json_t *changes = json_array();

	compare(changes, path, from, to);
	return changes;
}

void difference_deinit(struct difference *difference)
{
	json_decref(difference->name);
	json_decref(difference->base);
	json_decref(difference->changes);
	*difference = (struct difference){ 0 };
}

struct difference earlier_nearest(json_t *held, json_t *body, size_t size)
{
	struct difference nearest = { 0 };
	struct error unused;
	const char *name;
	json_t *base;

	json_object_foreach(held, name, base) {
		autojson json_t *changes = changes_between(base, body);
		ssize_t cost = pack_check_args(changes, &unused);

		if (cost < 0 || (size_t)cost > size)
			continue;
		size = (size_t)cost;
		difference_deinit(&nearest);
		nearest = (struct difference){ val_str(name), json_incref(base), steal(changes) };
	}
	return nearest;
}
