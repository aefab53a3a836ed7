#include "model-adapter/format.h"

const struct format *format_find(const char *name)
{
	static const struct format *const formats[] = { &anthropic_format, &openai_chat_format };

	FOR_EACH(format, formats)
		if (streq((*format)->name, name))
			return *format;
	return NULL;
}

json_t *usage_of(int64_t input, int64_t output, int64_t cache_read, int64_t cache_write)
{
	return map_of("input_tokens", val_int(input), "output_tokens", val_int(output),
		      "cache_read_tokens", val_int(cache_read), "cache_write_tokens",
		      val_int(cache_write));
}

json_t *copy_strings(json_t *from, const char *const *names)
{
	json_t *copy = json_object();

	for (; *names; names++)
		if (get_str(from, *names))
			map_put(copy, *names, get_ref(from, *names));
	return copy;
}
