#include "tool-runner/secrets/values.h"

#include "proto/fingerprint.h"
#include "proto/secret_values.h"

struct origin {
	struct values *values;
	const char *path;
};

void values_init(struct values *values)
{
	*values = (struct values){ { json_object(), json_object() }, json_object() };
}

/* The label has no name from the file: where a line is misread, that could be a secret. */
static void add_hidden(const char *name, const char *value, void *context)
{
	const struct origin *origin = context;
	json_t *waiting = origin->values->waiting[streq(name, PRIVATE_KEY_NAME)];

	if (!json_object_get(waiting, value))
		map_put(waiting, value, val_str(origin->path));
}

void values_add_hidden(struct values *values, const char *path, const char *text)
{
	secret_values_of_file(text, add_hidden, &(struct origin){ values, path });
}

static void add_readable(const char *name, const char *value, void *settled)
{
	map_put(settled, value, json_true());
}

void values_add_readable(struct values *values, const char *text)
{
	secret_values_of_file(text, add_readable, values->settled);
}

void values_report(struct values *values, json_t *findings)
{
	const char *value;
	json_t *label;

	FOR_EACH(waiting, values->waiting) {
		json_object_foreach(*waiting, value, label) {
			if (json_object_get(values->settled, value))
				continue;
			if (values->sent == FOUND_SECRETS_MAX) {
				map_put(findings, "found_partly", json_true());
				break;
			}
			values->sent++;
			map_put(values->settled, value, json_true());
			list_add(map_member(findings, "found", json_array),
				 fingerprint_new(json_string_value(label), value, strlen(value)));
		}
		json_object_clear(*waiting);
	}
}
