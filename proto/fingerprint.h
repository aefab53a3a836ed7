/*
 * What the router is given to recognise a secret without holding it. For each form that the
 * secret can take (plain, base64 at each alignment, hex, URL-encoded) there is its length, its
 * first four bytes as a prefilter, and a keyed hash of all of it.
 */
#pragma once

#include "proto/schema.h"

/* What the adapter and the router put in a secret's place. */
#define REDACTED "[redacted]"

/* Anything shorter turns up in ordinary text. */
#define SECRET_MIN ((size_t)8)
#define SECRET_MAX ((size_t)4096)
/* Of the values that a run finds in the files that it hides. */
#define FOUND_SECRETS_MAX ((size_t)2000)
#define FINGERPRINT_PREFIX ((size_t)4)
#define FINGERPRINT_SALT ((size_t)16)
#define FINGERPRINT_HASH ((size_t)16)
#define FINGERPRINT_FORM_MAX (3 * SECRET_MAX)

extern const struct field fingerprint_fields[], fingerprint_form_fields[];

/* `len` is from SECRET_MIN to SECRET_MAX. */
json_t *fingerprint_new(const char *label, const char *secret, size_t len);
void fingerprint_hash(uint8_t hash[static FINGERPRINT_HASH],
		      const uint8_t salt[static FINGERPRINT_SALT], const char *form, size_t len);
