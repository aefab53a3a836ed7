#include "proto/batch_results.h"

#include "common/lenient.h"
#include "proto/bounds.h"

char *batch_result_key(const char *task, int64_t repeat)
{
	return xasprintf("%jd %s", (intmax_t)repeat, task);
}

json_t *batch_results_parse(const struct buf *text, const char *path, json_t *notices)
{
	size_t number = 1, bad = 0, first_bad = 0;
	json_t *latest = json_object();

	for (const char *line = buf_str(text), *stop = line + text->len, *end; line < stop;
	     line = end + 1, number++) {
		end = memchr(line, '\n', (size_t)(stop - line)) ?: stop;

		size_t len = (size_t)(end - line);
		autojson json_t *map = has_more_values(line, len, VALUES_MAX)
					       ? NULL
					       : json_loadb(line, len, JSON_ALLOW_NUL, NULL);
		struct batch_result result = batch_result_read(map);
		autofree char *key = batch_result_key(result.task ?: "", result.repeat);

		if (result.task)
			map_put(latest, key, steal(map));
		else if (line + strspn(line, " \t\r") < end && bad++ == 0)
			first_bad = number;
	}
	if (notices && bad > 0)
		list_add(notices,
			 val_printf("%s:%zu is no attempt, and is left out. Such lines in all: %zu",
				    path, first_bad, bad));
	return latest;
}
