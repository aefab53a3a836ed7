/* Values to msgpack and back. A string is packed as str if it is UTF-8 and as bin otherwise. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Appends to `out`. Fails for a value that unpack_value() would refuse. */
int pack_value(json_t *value, struct buf *out, struct error *err);
/* The input is hostile. It must be exactly one value, within the limits, with string keys. */
int unpack_value(const void *data, size_t len, json_t **value, struct error *err);
/* Whether `value` is small enough to be an effect's arguments or value. Yields its packed size. */
ssize_t pack_check_args(json_t *value, struct error *err);
