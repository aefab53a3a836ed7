/* The text of a secret file, and a user's kinds of such files. The input is each. */
#include "proto/fingerprint.h"
#include "proto/secret_kinds.h"
#include "proto/secret_values.h"
#include "tests/fuzz/fuzz.h"

static void on_value(const char *name, const char *value, void *unused)
{
	check(strlen(value) >= SECRET_MIN && strlen(value) <= SECRET_MAX);
}

void fuzz(const char *data, size_t len)
{
	autodotenv struct dotenv at = { data };
	struct secret_kinds kinds;

	secret_values_of_file(data, on_value, NULL);
	for (size_t before = 0; dotenv_next(&at); before = at.number) {
		check(at.number > before && at.value.len <= len);
		check(!secret_line_is_whole(&at) || at.line.len > 0);
	}
	secret_kinds_read(&kinds, data);
	/* A rule can overrule a built-in kind, but cannot make it unknown. */
	check(secret_kinds_find(&kinds, "apps/api/.env", NULL));
	secret_kinds_find_folder(&kinds, "apps/api/keys");
	secret_kinds_deinit(&kinds);
}
