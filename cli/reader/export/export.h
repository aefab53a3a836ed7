/* The formats of `ezaf export`. Each appends a whole run to `out`, from its verified records. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

int export_asciicast(json_t *records, struct buf *out, struct error *err);
