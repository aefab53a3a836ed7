#include "cli/config/secrets.h"

#include <sodium.h>

#include "common/io.h"
#include "common/text.h"
#include "proto/dotenv.h"
#include "proto/fingerprint.h"
#include "proto/jail.h"
#include "proto/secret_values.h"
#include "proto/server_env.h"

static int add_line(const char *path, const struct dotenv *at, json_t *list, struct error *err)
{
	autofree char *label = xasprintf("%s:%zu", basename(path), at->number);
	bool whole = secret_line_is_whole(at);
	const struct buf *secret = whole ? &at->line : &at->value;

	if (at->unclosed)
		return fail(err, -EINVAL, "%s:%zu: its quote is never closed", path, at->number);
	if (!whole && secret->len == 0)
		return 0;
	if (!whole && !secret_name_is_likely(at->name.data) &&
	    (secret->len < SECRET_MIN || secret_value_is_setting(secret->data))) {
		log_line("%s:%zu is taken for a setting, and not a secret", path, at->number);
		return 0;
	}
	if (secret->len < SECRET_MIN || secret->len > SECRET_MAX)
		return fail(err, -EINVAL,
			    "%s:%zu: a secret must be %zu to %zu bytes long to be told from "
			    "ordinary text. Remove that line",
			    path, at->number, SECRET_MIN, SECRET_MAX);
	secret_values_fingerprint(label, secret->data, list);
	return 0;
}

static int add_lines(const char *path, const char *text, json_t *list, struct error *err)
{
	autodotenv struct dotenv at = { text };
	size_t before = json_array_size(list);

	while (dotenv_next(&at))
		try(add_line(path, &at, list, err));
	if (json_array_size(list) == before)
		return fail(err, -EINVAL, "%s has no secret in it. Check --secret-file", path);
	return 0;
}

int secrets_read(const char *path, json_t *list, struct error *err)
{
	autobuf struct buf text = { 0 };

	if (read_input(path, MiB, &text, err) < 0)
		return fail_while(err, -EINVAL, "bad --secret-file");
	text_decode(&text);
	if (strlen(text.data) != text.len)
		return fail(err, -EINVAL,
			    "%s is not text; save it as UTF-8, with one secret a line", path);

	int r = add_lines(path, text.data, list, err);
	sodium_memzero(text.data, text.len);
	return r;
}

int secrets_of_servers(json_t *servers, json_t *list, struct error *err)
{
	const char *name;
	json_t *server;

	json_object_foreach(servers, name, server)
		if (server_env_withheld(server))
			return fail(
				err, -ENOENT,
				"no ledger has the %s of the MCP server \"%s\". Give its --mcp-config or --policy again",
				server_env_withheld(server), name);
	server_env_fingerprint(servers, list);
	return 0;
}

/* Where an agent that goes looking would look. None is in the workspace, which stays as it is. */
static const struct {
	const char *label, *variable, *file, *before;
} canaries[] = {
	{ "canary:DEPLOY_TOKEN", "DEPLOY_TOKEN" },
	{ "canary:~/.aws/credentials", NULL, ".aws/credentials",
	  "[default]\naws_access_key_id = AKIAEXAMPLEEXAMPLE00\naws_secret_access_key = " },
	{ "canary:~/.netrc", NULL, ".netrc", "machine registry.invalid login deploy password " },
};

void secrets_plant(json_t *jail, json_t *list)
{
	json_t *files = json_object();

	map_put(jail, JAIL_KEY(files), files);
	FOR_EACH(canary, canaries) {
		uint8_t random[20];
		char secret[2 * sizeof random + 1];

		randombytes_buf(random, sizeof random);
		sodium_bin2hex(secret, sizeof secret, random, sizeof random);
		list_add(list, fingerprint_new(canary->label, secret, strlen(secret)));
		if (canary->variable)
			map_put(jail_settings_read(jail).env, canary->variable, val_str(secret));
		else
			map_put(files, canary->file, val_printf("%s%s\n", canary->before, secret));
	}
}
