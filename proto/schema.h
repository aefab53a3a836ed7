/* The shape of a map, as a table of fields that ends with an empty one. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

enum field_kind {
	FIELD_BYTES,
	FIELD_STRING, /* bytes without a NUL, so that C reads all of them */
	FIELD_COUNT,  /* an integer from 0 to 2^53 */
	FIELD_BOOL,
	FIELD_MAP,
	FIELD_LIST,
	FIELD_STRINGS,    /* a list of FIELD_STRING */
	FIELD_STRING_MAP, /* a map of FIELD_STRING */
};

struct field {
	const char *name;
	enum field_kind kind;
	bool required;
};

#define REQUIRED true
#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, { 0 } })
#define NO_FIELDS ((const struct field[]){ { 0 } })

/* With `strict`, a field that the table does not name is an error too. */
int schema_check(const struct field *fields, json_t *map, bool strict, struct error *err);
