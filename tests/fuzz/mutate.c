/*
 * Most of what EZAF reads is JSON or its like, and a changed byte mostly ends in Jansson's own
 * parser. So where a line of the input ends in JSON, this mostly changes that as a tree.
 */
#include <fcntl.h>

#include "common/io.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

#define STRING_GROWTH 32

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max, unsigned seed);

static json_t *words;
static unsigned state;

/* A member of a map or of a list. */
struct place {
	json_t *holder, *value;
	const char *key;
	size_t index, seen;
};

void mutate_learn(const char *path)
{
	autobuf struct buf text = { 0 };

	check(read_file(AT_FDCWD, path, MiB, &text) == 0);

	autojson json_t *lines = lines_of(text.data, text.len);
	words = json_array();
	FOR_ITEMS(line, lines)
		list_add(words, json_loads(json_string_value(line), JSON_DECODE_ANY, NULL));
}

static size_t below(size_t bound)
{
	return (size_t)rand_r(&state) % MAX(bound, 1);
}

static const char *any_word(void)
{
	return json_string_value(json_array_get(words, below(json_array_size(words)))) ?: "";
}

/* Leaves each of the places in `holder` in `chosen` with the same chance. */
static void choose(json_t *holder, struct place *chosen)
{
	const char *key;
	json_t *member;

	FOR_ITEMS(item, holder) {
		if (below(++chosen->seen) == 0)
			*chosen = (struct place){ holder, item, NULL, item_at, chosen->seen };
		choose(item, chosen);
	}
	json_object_foreach(holder, key, member) {
		if (below(++chosen->seen) == 0)
			*chosen = (struct place){ holder, member, key, 0, chosen->seen };
		choose(member, chosen);
	}
}

static json_t *mutate_string(json_t *string)
{
	autobuf struct buf text = { 0 }, valid = { 0 };
	size_t len = json_string_length(string);

	buf_add(&text, json_string_value(string), len);
	buf_reserve(&text, STRING_GROWTH);
	utf8_repair(&valid, text.data,
		    LLVMFuzzerMutate((uint8_t *)text.data, len, len + STRING_GROWTH));
	return val_buf(&valid);
}

static json_t *fresh_value(json_t *old, json_t *donor)
{
	static const char *const odd[] = {
		"null",
		"true",
		"false",
		"0",
		"1",
		"2",
		"-1",
		"65536",
		"2147483648",
		"0.5",
		"1e308",
		"9007199254740992",
		"9223372036854775807",
		"-9223372036854775808",
		"\"\"",
		"[]",
		"{}",
		"\"a\\u0000b\"",
		"\"\\u0080\"",
		"\"\\u001b[2J\\r\"",
		"\"</script>\"",
		"\"\\u20ac\"",
	};
	size_t kind = below(10);

	if (kind < 2)
		return val_str(any_word());
	if (kind < 4)
		return json_deep_copy(donor);
	if (kind < 5)
		return below(2) ? list_of(json_deep_copy(old))
				: map_of(any_word(), json_deep_copy(old));
	if (kind < 7 && json_is_string(old))
		return mutate_string(old);
	if (kind < 7 && json_is_integer(old))
		return val_int((uint64_t)json_integer_value(old) ^ 1UL << below(17));
	return json_loads(odd[below(ARRAY_SIZE(odd))], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

/* Removes, adds or replaces one member. `values` are those of all the lines. */
static void mutate_tree(json_t *tree, json_t *values)
{
	struct place place = { tree, tree, any_word() }, donor = { 0 };
	size_t kind = below(6);

	choose(tree, &place);
	choose(values, &donor);

	autojson json_t *fresh = fresh_value(place.value, donor.value);
	autofree char *key = xstrdup(kind == 1   ? any_word()
				     : kind == 2 ? donor.key ?: any_word()
						 : place.key ?: "");
	if (kind == 0 && json_is_object(place.holder))
		json_object_del(place.holder, key);
	else if (kind == 0)
		json_array_remove(place.holder, place.index);
	else if (json_is_object(place.holder))
		json_object_set(place.holder, key, fresh);
	else if (kind <= 2)
		json_array_insert(place.holder, place.index, kind == 1 ? fresh : place.value);
	else
		json_array_set(place.holder, place.index, fresh);
}

/* False if no line has JSON. */
static bool mutate_lines(json_t *lines)
{
	autojson json_t *values = json_array(), *numbers = json_array();

	FOR_ITEMS(line, lines) {
		const char *start = strpbrk(json_string_value(line), "{[");
		json_t *value = start ? json_loads(start, JSON_ALLOW_NUL, NULL) : NULL;

		list_add(values, value);
		list_add(numbers, value ? val_int(line_at) : NULL);
	}
	if (json_array_size(values) == 0)
		return false;

	size_t which = below(json_array_size(values));
	size_t number = (size_t)json_integer_value(json_array_get(numbers, which));
	const char *line = json_string_value(json_array_get(lines, number));
	mutate_tree(json_array_get(values, which), values);

	autofree char *text = json_dumps(json_array_get(values, which), JSON_COMPACT);
	json_array_set_new(lines, number,
			   val_printf("%.*s%s", (int)strcspn(line, "{["), line, text));
	return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max, unsigned seed)
{
	autojson json_t *lines = lines_of((char *)data, len);
	size_t count = json_array_size(lines);
	autobuf struct buf out = { 0 };

	state = seed;

	size_t kind = below(16);
	if (kind == 0)
		json_array_remove(lines, below(count));
	else if (kind == 1)
		json_array_insert(lines, below(count + 1), json_array_get(lines, below(count)));
	else if (kind < 6 || !mutate_lines(lines))
		return LLVMFuzzerMutate(data, len, max);
	FOR_ITEMS(line, lines) {
		buf_add(&out, json_string_value(line), json_string_length(line));
		buf_puts(&out, "\n");
	}
	if (out.len == 0 || out.len > max)
		return LLVMFuzzerMutate(data, len, max);
	memcpy(data, out.data, out.len);
	return out.len;
}
