/* A value in a file in memory, for a program that is about to be started. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

/* Returns the file, which closes on exec. */
int memfd_value_write(json_t *value, struct error *err);
/* Closes `fd`. */
int memfd_value_read(int fd, json_t **value, struct error *err);
