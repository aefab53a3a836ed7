#include "proto/pack.h"

#include <math.h>
#include <msgpack.h>

#include "common/text.h"
#include "proto/bounds.h"

struct packing {
	msgpack_packer packer;
	struct buf *out; /* NULL to measure only */
	size_t size, values;
};

static int on_packed(void *context, const char *data, size_t len)
{
	struct packing *packing = context;

	packing->size += len;
	if (packing->out)
		buf_add(packing->out, data, len);
	return 0;
}

static void pack_string(msgpack_packer *packer, const char *data, size_t len)
{
	if (utf8_valid(data, len))
		msgpack_pack_str_with_body(packer, data, len);
	else
		msgpack_pack_bin_with_body(packer, data, len);
}

static void pack(struct packing *packing, json_t *value)
{
	msgpack_packer *packer = &packing->packer;
	const char *key;
	json_t *member;

	packing->values++;
	if (json_is_string(value)) {
		pack_string(packer, json_string_value(value), json_string_length(value));
	} else if (json_is_integer(value)) {
		msgpack_pack_int64(packer, json_integer_value(value));
	} else if (json_is_object(value)) {
		msgpack_pack_map(packer, json_object_size(value));
		json_object_foreach(value, key, member) {
			pack_string(packer, key, strlen(key));
			pack(packing, member);
		}
	} else if (json_is_array(value)) {
		msgpack_pack_array(packer, json_array_size(value));
		FOR_ITEMS(item, value)
			pack(packing, item);
	} else if (json_is_real(value)) {
		msgpack_pack_double(packer, json_real_value(value));
	} else if (json_is_true(value)) {
		msgpack_pack_true(packer);
	} else if (json_is_false(value)) {
		msgpack_pack_false(packer);
	} else {
		msgpack_pack_nil(packer);
	}
}

static ssize_t pack_within(json_t *value, struct buf *out, size_t bytes, size_t values,
			   size_t nesting, struct error *err)
{
	struct packing packing = { .out = out };

	if (val_depth(value) > nesting)
		return fail(err, -E2BIG, "it is nested more than %zu deep", nesting);
	msgpack_packer_init(&packing.packer, &packing, on_packed);
	pack(&packing, value);
	if (packing.size > bytes)
		return fail(err, -E2BIG, "it is larger than %zu MiB", bytes / MiB);
	if (packing.values > values)
		return fail(err, -E2BIG, "it has more than %zu values", values);
	return (ssize_t)packing.size;
}

int pack_value(json_t *value, struct buf *out, struct error *err)
{
	try(pack_within(value, out, MESSAGE_MAX, VALUES_MAX, NESTING_MAX, err));
	return 0;
}

ssize_t pack_check_args(json_t *value, struct error *err)
{
	return pack_within(value, NULL, ARGS_MAX, ARGS_VALUES_MAX, ARGS_NESTING_MAX, err);
}

static json_t *convert(const msgpack_object *object, size_t *budget);

static json_t *convert_array(const msgpack_object_array *array, size_t *budget)
{
	autojson json_t *list = json_array();

	for (uint32_t i = 0; i < array->size; i++)
		if (json_array_append_new(list, convert(&array->ptr[i], budget)) < 0)
			return NULL;
	return steal(list);
}

static json_t *convert_map(const msgpack_object_map *pairs, size_t *budget)
{
	autojson json_t *map = json_object();

	for (uint32_t i = 0; i < pairs->size; i++) {
		const msgpack_object *name = &pairs->ptr[i].key;

		if (name->type != MSGPACK_OBJECT_STR && name->type != MSGPACK_OBJECT_BIN)
			return NULL;
		/* A key with a NUL, or one given twice, could mean two things to two readers. */
		autofree char *key = xstrndup(name->via.str.ptr ?: "", name->via.str.size);
		if (strlen(key) != name->via.str.size || json_object_get(map, key) ||
		    json_object_set_new_nocheck(map, key, convert(&pairs->ptr[i].val, budget)) < 0)
			return NULL;
	}
	return steal(map);
}

static json_t *convert(const msgpack_object *object, size_t *budget)
{
	if (*budget == 0)
		return NULL;
	(*budget)--;

	switch (object->type) {
	case MSGPACK_OBJECT_NIL:
		return json_null();
	case MSGPACK_OBJECT_BOOLEAN:
		return json_boolean(object->via.boolean);
	case MSGPACK_OBJECT_POSITIVE_INTEGER:
		return object->via.u64 > INT64_MAX ? NULL : val_int(object->via.u64);
	case MSGPACK_OBJECT_NEGATIVE_INTEGER:
		return val_int(object->via.i64);
	case MSGPACK_OBJECT_FLOAT32:
	case MSGPACK_OBJECT_FLOAT64:
		return isfinite(object->via.f64) ? json_real(object->via.f64) : NULL;
	case MSGPACK_OBJECT_STR:
		return val_bytes(object->via.str.ptr, object->via.str.size);
	case MSGPACK_OBJECT_BIN:
		return val_bytes(object->via.bin.ptr, object->via.bin.size);
	case MSGPACK_OBJECT_ARRAY:
		return convert_array(&object->via.array, budget);
	case MSGPACK_OBJECT_MAP:
		return convert_map(&object->via.map, budget);
	default:
		return NULL;
	}
}

/* What follows each of msgpack's markers from 0xc0 to 0xdf. Extensions are left out. */
/* clang-format off */
static const struct marker {
	bool known;
	uint8_t width;   /* of a number */
	uint8_t bytes;   /* that follow for each one of that number, */
	uint8_t objects; /* or objects */
} markers[32] = {
	[0x00] = { true },          [0x02] = { true },          [0x03] = { true },
	[0x04] = { true, 1, 1 },    [0x05] = { true, 2, 1 },    [0x06] = { true, 4, 1 },
	[0x0a] = { true, 4 },       [0x0b] = { true, 8 },
	[0x0c] = { true, 1 },       [0x0d] = { true, 2 },       [0x0e] = { true, 4 },
	[0x0f] = { true, 8 },       [0x10] = { true, 1 },       [0x11] = { true, 2 },
	[0x12] = { true, 4 },       [0x13] = { true, 8 },
	[0x19] = { true, 1, 1 },    [0x1a] = { true, 2, 1 },    [0x1b] = { true, 4, 1 },
	[0x1c] = { true, 2, 0, 1 }, [0x1d] = { true, 4, 0, 1 },
	[0x1e] = { true, 2, 0, 2 }, [0x1f] = { true, 4, 0, 2 },
};
/* clang-format on */

/*
 * The library makes room for all that a list or a map announces, before it has seen any of it. So
 * what is announced is counted first. A map's keys are objects too.
 */
static bool announces_little(const uint8_t *data, size_t len)
{
	uint64_t objects = 1, most = MIN(len, 2 * VALUES_MAX);

	for (size_t at = 0; at < len && objects <= most;) {
		uint8_t first = data[at++];

		if (first >= 0x80 && first < 0xa0)
			objects += (first & 0x0fu) * (first < 0x90 ? 2 : 1);
		else if (first >= 0xa0 && first < 0xc0)
			at += first & 0x1fu;
		if (first < 0xc0 || first >= 0xe0)
			continue;

		const struct marker *marker = &markers[first - 0xc0];
		uint64_t number = 0;
		if (!marker->known || marker->width > len - at)
			return false;
		for (size_t end = at + marker->width; at < end; at++)
			number = number << 8 | data[at];
		at += number * marker->bytes;
		objects += number * marker->objects;
	}
	return objects <= most;
}

int unpack_value(const void *data, size_t len, json_t **value, struct error *err)
{
	size_t offset = 0, budget = VALUES_MAX;
	msgpack_object object;
	msgpack_zone zone;

	if (!msgpack_zone_init(&zone, 2 * KiB))
		die("out of memory");
	/* The library itself refuses more than NESTING_MAX levels. */
	bool parsed = announces_little(data, len) &&
		      msgpack_unpack(data, len, &offset, &zone, &object) == MSGPACK_UNPACK_SUCCESS;
	*value = parsed ? convert(&object, &budget) : NULL;
	msgpack_zone_destroy(&zone);
	return *value ? 0 : fail(err, -EBADMSG, "it is not one msgpack value within the limits");
}
