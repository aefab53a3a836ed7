/* The vendors by name, as both `ezaf` and the adapter know them. Settings follow their SDKs. */
#pragma once

#include "common/fail.h"

struct vendor {
	const char *name;
	const char *key_variable;
	const char *token_variable; /* for a key that is sent as a bearer token instead, or NULL */
	const char *url_variable;
	const char *default_url;
	const char *default_model;
};

/* Ends with an empty one. */
extern const struct vendor vendors[];
/* Every variable known to hold a model's key, whether or not EZAF speaks to that vendor. */
extern const char *const key_variables[];

const struct vendor *vendor_find(const char *name, struct error *err);
/* Splits VENDOR/NAME. */
int model_parse(const char *model, const struct vendor **vendor, const char **name,
		struct error *err);
