/*
 * A YAML or JSON file as a value whose scalars are all strings, so that `no` and `1.10` mean what
 * their reader decides. A key without a value is JSON null.
 */
#pragma once

#include "common/fail.h"
#include "common/value.h"

#define CONFIG_SIZE_MAX MiB
#define CONFIG_NESTING_MAX 16
/* Keys count too. */
#define CONFIG_VALUES_MAX ((size_t)1000000)

struct config {
	const char *path;
	json_t *root; /* NULL for a file with nothing in it */
	json_t *lines;
};

/* Takes the file as editors save it. Refuses a repeated key, an alias, and a second document. */
int config_load(struct config *config, const char *path, struct error *err);
/* The same for text that is at hand. `path` is its name in errors. */
int config_parse(struct config *config, const char *path, const struct buf *text,
		 struct error *err);
void config_deinit(struct config *config);
#define autoconfig __attribute__((cleanup(config_deinit)))
int config_line(const struct config *config, json_t *map, const char *key);
/* Refuses a key of `map` that is not among `known`, which ends with NULL, and names the nearest. */
int config_check_keys(const struct config *config, json_t *map, const char *const *known,
		      struct error *err);
/* Puts the file, and the line of `key` in `map`, before the text in `err`. Yields -EINVAL. */
int config_blame(const struct config *config, json_t *map, const char *key, struct error *err);
/* Both in one. */
#define config_fail(config, map, key, err, ...) \
	(error_set(err, __VA_ARGS__), config_blame(config, map, key, err), -EINVAL)
