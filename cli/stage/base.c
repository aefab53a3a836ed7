#include "cli/stage/base.h"

#include <inttypes.h>
#include <sodium.h>

#include "common/io.h"

/* The file has a line of text for each path, ended by a NUL. */
#define HEADING "EZAF stage 1"

uint64_t ctime_of(const struct stat *info)
{
	return (uint64_t)info->st_ctim.tv_sec * 1000000000 + (uint64_t)info->st_ctim.tv_nsec;
}

void base_add(struct base *base, const char *path, const struct version *version,
	      const struct stat *copy)
{
	if (powerof2(base->count))
		base->items = xrealloc(base->items, MAX(2 * base->count, 1) * sizeof *base->items);
	base->items[base->count++] =
		(struct known){ xstrdup(path), *version, copy ? copy->st_ino : 0,
				copy ? ctime_of(copy) : 0 };
}

struct known *base_find(const struct base *base, const char *path)
{
	return base->sorted == 0 ? NULL
				 : bsearch((const void *)&path, base->items, base->sorted,
					   sizeof *base->items, tree_by_path);
}

bool known_is_untouched(const struct known *known, const struct stat *copy)
{
	/* Where stamps are whole seconds, a change could share the copy's. */
	return known->inode == copy->st_ino && known->ctime == ctime_of(copy) &&
	       copy->st_ctim.tv_nsec != 0;
}

static bool parse_line(struct base *base, char *line)
{
	struct version version = { 0 };
	uint64_t numbers[4];
	const char *word;

	FOR_EACH(number, numbers)
		if (!(word = strsep(&line, " ")) || !parse_uint(word, UINT64_MAX, number))
			return false;
	word = strsep(&line, " ");
	if (!line || sodium_hex2bin(version.hash, HASH_BYTES, word, strlen(word), NULL, NULL, NULL))
		return false;
	version.mode = (uint32_t)numbers[0];
	version.size = numbers[1];
	base_add(base, line, &version, NULL);
	base->items[base->count - 1].inode = numbers[2];
	base->items[base->count - 1].ctime = numbers[3];
	return true;
}

bool base_parse(struct base *base, struct buf *text)
{
	bool sound = text->len > 0 && streq(text->data, HEADING);
	size_t at = sizeof HEADING;

	for (size_t len; sound && at < text->len && (len = strlen(text->data + at)) > 0;
	     at += len + 1)
		sound = parse_line(base, text->data + at);
	base->sorted = base->count;
	return sound && at + 1 == text->len;
}

int base_load(struct base *base, int stage, struct error *err)
{
	autobuf struct buf text = { 0 };

	if (read_file(stage, STAGE_BASE, SIZE_MAX - 1, &text) < 0)
		return fail(err, -errno, "cannot read the stage's list of files: %m");
	if (!base_parse(base, &text))
		return fail(err, -EBADMSG,
			    "the stage's list of files is damaged, or from a newer EZAF");
	return 0;
}

void base_sort(struct base *base)
{
	if (base->count > base->sorted)
		qsort(base->items, base->count, sizeof *base->items, tree_by_path);
	base->sorted = base->count;
}

void base_format(struct base *base, struct buf *text)
{
	char hex[HASH_HEX];

	base_sort(base);
	buf_add(text, HEADING, sizeof HEADING);
	for (size_t i = 0; i < base->count; i++) {
		const struct known *known = &base->items[i];

		if (known->version.mode != 0)
			buf_printf(text, "%" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s%c",
				   known->version.mode, known->version.size, known->inode,
				   known->ctime,
				   sodium_bin2hex(hex, sizeof hex, known->version.hash, HASH_BYTES),
				   known->path, '\0');
	}
	buf_add(text, "", 1);
}

int base_save(struct base *base, int stage, struct error *err)
{
	autobuf struct buf text = { 0 };

	base_format(base, &text);
	if (tree_put(stage, STAGE_BASE, text.data, text.len) < 0)
		return fail(err, -errno, "cannot write the stage's list of files: %m");
	return 0;
}

void base_free(struct base *base)
{
	while (base->count > 0)
		free(base->items[--base->count].path);
	free(base->items);
}
