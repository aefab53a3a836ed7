/* What `ezaf` exits with. */
#pragma once

#include "common/value.h"

enum {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_PARKED = 3,
	/* `exec` passes on its command's code, and keeps these for itself. */
	EXIT_TIMEOUT = 124,
	EXIT_OWN_FAILURE = 125,
	EXIT_DENIED = 126,
	EXIT_BY_SIGNAL = 128,
};

/* As `ezaf exec` exits for a result of shell.run. */
int exit_code_of_result(json_t *result);

/* `code`, unless output to stdout was lost, which is no success. */
int exit_code_after_output(int code);
