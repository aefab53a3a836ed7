/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "common/fail.h"
#include "common/process.h"
#include "common/value.h"

#define UNIT_TESTS(...) \
	int main(void) \
	{ \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		process_init(); \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}
#define TEST cmocka_unit_test

/* JSON with ' in place of ". */
static inline json_t *json(const char *text)
{
	autofree char *copy = xstrdup(text);

	for (char *quote; (quote = strchr(copy, '\''));)
		*quote = '"';

	json_t *value = json_loads(copy, JSON_ALLOW_NUL, NULL);
	assert_non_null(value);
	return value;
}
