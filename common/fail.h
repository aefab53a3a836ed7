/*
 * A function that can fail returns a negative errno and writes the cause to `err`. The failing
 * call says what failed and on what; its callers put their purpose in front.
 */
#pragma once

#include <errno.h>

#include "common/util.h"

struct error {
	char text[1024];
};

/* Reads `code` before it formats, and the format may use %m. Always yields a negative number. */
#define fail(err, code, ...) \
	({ \
		int code_ = (code); \
		error_set(err, __VA_ARGS__); \
		code_ < 0 ? code_ : -EIO; \
	})

/* Yields `code` with the text in `err` changed to "PURPOSE: text". */
#define fail_while(err, code, ...) (error_prefix(err, __VA_ARGS__), (code))

/* Passes a failure up, or yields the call's result. */
#define try(call) \
	({ \
		__typeof__(call) result_ = (call); \
		if (result_ < 0) \
			return (int)result_; \
		result_; \
	})

void error_set(struct error *err, const char *format, ...) PRINTF(2);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2);

/* One line on stderr, behind the program's name, with control characters escaped. */
void log_line(const char *format, ...) PRINTF(1);
void die(const char *format, ...) PRINTF(1) __attribute__((noreturn));
