#include "cli/stage/contents.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#define DRAFT "draft"

char *content_name(char hex[static HASH_HEX], const struct version *version)
{
	return sodium_bin2hex(hex, HASH_HEX, version->hash, HASH_BYTES);
}

bool content_exists(int contents, const struct version *version)
{
	char hex[HASH_HEX];

	return faccessat(contents, content_name(hex, version), F_OK, 0) == 0;
}

static int open_draft(int contents)
{
	int fd = openat(contents, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd;
}

static int name_draft(int contents, const struct version *found, const struct version *wanted)
{
	char hex[HASH_HEX];

	if (!version_same_content(found, wanted))
		return -ESTALE;
	return renameat(contents, DRAFT, contents, content_name(hex, wanted)) < 0 ? -errno : 0;
}

int content_keep(int contents, int dir, const char *name, const struct version *version)
{
	struct version found;

	if (!version_has_content(version) || content_exists(contents, version))
		return 0;

	autoclose int draft = try(open_draft(contents));
	try(tree_read(dir, name, draft, &found));
	return name_draft(contents, &found, version);
}

int content_take(int contents, int fd, const struct version *version)
{
	struct version found = { version->mode };
	autoclose int draft = try(open_draft(contents));

	try(tree_digest(fd, draft, version->size, &found));
	return name_draft(contents, &found, version);
}

int content_map(int contents, const struct version *version, struct mapping *mapping,
		struct error *err)
{
	uint8_t hash[HASH_BYTES];
	char hex[HASH_HEX];

	if (!version_has_content(version))
		return 0;
	if (mapping_open(mapping, contents, content_name(hex, version)) < 0)
		return fail(err, -errno, "cannot read the frozen content %s: %m", hex);
	crypto_generichash(hash, sizeof hash, (uint8_t *)mapping->data, mapping->len, NULL, 0);
	if (mapping->len != version->size || memcmp(hash, version->hash, sizeof hash) != 0)
		return fail(err, -EBADMSG, "the frozen content %s does not match its hash", hex);
	return 0;
}
