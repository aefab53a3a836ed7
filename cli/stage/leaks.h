/*
 * Known secrets in what is to be released. A backstop: a jail can always encode one some other way.
 */
#pragma once

#include "cli/stage/changes.h"
#include "proto/redactor.h"

/* A redactor for each time that the run was opened, since one holds only so many. */
struct secrets {
	struct redactor *redactors;
	size_t count;
};

int secrets_add(struct secrets *secrets, json_t *fingerprints, struct error *err);
void secrets_free(struct secrets *secrets);
/* The first secret in `data`, as {label, encoding}, or NULL. */
json_t *secrets_find(const struct secrets *secrets, const char *data, size_t len);
/* Takes `value` over, and returns it without its secrets. */
json_t *secrets_redact(const struct secrets *secrets, json_t *value);

/*
 * Adds {label, encoding, path} to `leaks` for each change with a secret in its name or its new
 * content, and for the commits, whose `objects` are given.
 */
int leaks_find(const struct secrets *secrets, const struct changes *changes,
	       const struct mapping *objects, json_t *leaks, struct error *err);
