#include "cli/config/secrets.h"

#include <sodium.h>

#include "common/io.h"
#include "common/text.h"
#include "proto/fingerprint.h"
#include "proto/jail.h"

static int add_lines(const char *path, char *text, json_t *list, struct error *err)
{
	size_t number = 1, before = json_array_size(list);

	for (const char *line; (line = strsep(&text, "\n")); number++) {
		autofree char *label = xasprintf("%s:%zu", basename(path), number);
		size_t len = strlen(line);

		text_trim(&line, &len);
		if (len == 0)
			continue;
		if (len < SECRET_MIN || len > SECRET_MAX)
			return fail(
				err, -EINVAL,
				"%s:%zu: a secret must be %zu to %zu bytes long to be told from "
				"ordinary text. Remove that line",
				path, number, SECRET_MIN, SECRET_MAX);
		list_add(list, fingerprint_new(label, line, len));
	}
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
