/* Starts another of EZAF's programs. */
#pragma once

#include "common/fail.h"
#include "common/value.h"

#define FIRST_FD 3

/*
 * With only `env`, no terminal to be signalled from, `log` as its stderr, and `fds` from FIRST_FD
 * on. Yields its pid.
 */
int spawn_sibling(const char *program, json_t *flags, json_t *env, int log, const int *fds,
		  size_t count, struct error *err);
