/*
 * Picks the secrets out of settings, most of which are none. Each one picked is replaced wherever
 * it turns up, so a word such as `localhost` or `postgres` must never be.
 */
#pragma once

#include "common/value.h"
#include "proto/dotenv.h"

/* `name` may be empty. `value` is from SECRET_MIN to SECRET_MAX bytes long. */
typedef void secret_value_fn(const char *name, const char *value, void *context);

/* The name that the lines of a private key are given. */
#define PRIVATE_KEY_NAME "PRIVATE KEY"

/* Whether a setting's name says that it holds a secret. */
bool secret_name_is_likely(const char *name);
/* Whether it is one of the words that settings are full of, such as `localhost`. */
bool secret_value_is_setting(const char *value);
/* Whether a line of a list of secrets is one itself, and neither a comment nor an assignment. */
bool secret_line_is_whole(const struct dotenv *at);
/* Adds to `list` the fingerprints of a secret that the user declared, and of those within it. */
void secret_values_fingerprint(const char *label, const char *secret, json_t *list);
/* Those in one setting: its value, a password within it, or each line of a key. */
void secret_values_of_setting(const char *name, const char *value, secret_value_fn *visit,
			      void *context);
/* Those in a file: .env, JSON, PEM, or any with a name before each value. */
void secret_values_of_file(const char *text, secret_value_fn *visit, void *context);
