#include "cli/stage/leaks.h"

/* Far longer than any form of a secret, so that each step gets somewhere. */
#define STEP MiB

int secrets_add(struct secrets *secrets, json_t *fingerprints, struct error *err)
{
	if (json_array_size(fingerprints) == 0)
		return 0;
	secrets->redactors =
		xrealloc(secrets->redactors, ++secrets->count * sizeof(struct redactor));

	struct redactor *redactor =
		memset(&secrets->redactors[secrets->count - 1], 0, sizeof *redactor);
	FOR_ITEMS(fingerprint, fingerprints)
		try(redactor_add(redactor, fingerprint, err));
	return 0;
}

void secrets_free(struct secrets *secrets)
{
	while (secrets->count > 0)
		redactor_deinit(&secrets->redactors[--secrets->count]);
	free(steal(secrets->redactors));
}

static void on_hit(void *context, const char *label, const char *encoding)
{
	json_t **first = context;

	if (first && !*first)
		*first = map_of("label", val_str(label), "encoding", val_str(encoding));
}

json_t *secrets_find(const struct secrets *secrets, const char *data, size_t len)
{
	autobuf struct buf unused = { 0 };
	json_t *first = NULL;

	for (size_t i = 0; i < secrets->count; i++)
		for (size_t at = 0; at < len && !first; buf_truncate(&unused, 0))
			at += redactor_scrub(&secrets->redactors[i], data + at, MIN(len - at, STEP),
					     len - at <= STEP, &unused, on_hit, (void *)&first);
	return first;
}

json_t *secrets_redact(const struct secrets *secrets, json_t *value)
{
	for (size_t i = 0; i < secrets->count; i++) {
		autojson json_t *old = value;

		value = redactor_scrub_value(&secrets->redactors[i], old, on_hit, NULL);
	}
	return value;
}

static void look(const struct secrets *secrets, const char *path, const char *name,
		 const struct mapping *content, json_t *leaks)
{
	json_t *leak = secrets_find(secrets, name, strlen(name))
			       ?: secrets_find(secrets, content->data, content->len);

	if (leak)
		map_put(leak, "path", val_str(path));
	list_add(leaks, leak);
}

int leaks_find(const struct secrets *secrets, const struct changes *changes,
	       const struct mapping *objects, json_t *leaks, struct error *err)
{
	autobuf struct buf names = { 0 };

	if (secrets->count == 0)
		return 0;
	FOR_CHANGES(change, changes) {
		automap struct mapping content = { 0 };

		try(content_map(changes->contents, &change->new, &content, err));
		look(secrets, change->path, change->path, &content, leaks);
	}
	FOR_ITEMS(ref, changes->refs)
		buf_printf(&names, "%s %s ", get_str(ref, "name"), get_str(ref, "new"));
	look(secrets, COMMITS_PATH, buf_str(&names), objects, leaks);
	return 0;
}
