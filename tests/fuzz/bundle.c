/*
 * A bundle may come from anyone, who can get its hashes right too. Each line of JSON is a record,
 * in which a version may give its `text` in place of a size and a hash. A bundle that is sound is
 * reviewed, and released to a workspace.
 */
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "cli/stage/apply.h"
#include "cli/stage/bundle.h"
#include "cli/stage/check.h"
#include "cli/stage/patch.h"
#include "cli/stage/review.h"
#include "common/io.h"
#include "common/path.h"
#include "tests/fuzz/fuzz.h"

#define BAIT "untouched\n"

static const struct secrets no_secrets;

static void seal_version(json_t *version, struct buf *contents)
{
	uint8_t hash[HASH_BYTES];
	size_t len;
	const char *text = get_bytes(version, "text", &len);

	if (!get_str(version, "text"))
		return;
	crypto_generichash(hash, sizeof hash, (const uint8_t *)text, len, NULL, 0);
	json_object_update_missing_new(version, map_of("size", val_int(len), "hash",
						       hash_value(hash), "carried", json_true()));
	buf_add(contents, text, get_bool(version, "carried") ? len : 0);
	json_object_del(version, "text");
}

static void add_record(struct chain *chain, json_t *record, struct buf *file)
{
	struct error err = { "" };

	if (json_is_object(record))
		map_put(record, "seq", val_int(chain->records));
	refused(ledger_encode(chain, record, file, &err), &err);
}

static bool read_bundle(const void *data, size_t len, struct changes *changes)
{
	autofree char *path = fuzz_file("bundle", data, len), *run = NULL;
	struct error err = { "" };

	return !refused(bundle_read(path, changes, &run, &err), &err);
}

/* The hash of the list comes from a reading of all but its end. */
static void seal(json_t *records, int contents, struct buf *file)
{
	static const char *const versions[] = { "old", "new", "pack" };
	autobuf struct buf carried = { 0 };
	autochanges struct changes listed;
	struct chain chain;

	buf_puts(file, "EZAF bundle 1\n");
	ledger_begin(&chain, file);
	FOR_ITEMS(record, records) {
		FOR_EACH(name, versions)
			seal_version(json_object_get(record, *name), &carried);
		add_record(&chain, record, file);
	}
	changes_init(&listed, contents);
	read_bundle(file->data, file->len, &listed);

	autojson json_t *end =
		map_of("type", val_str("end"), "artifact", changes_artifact(&listed));
	add_record(&chain, end, file);
	buf_add(file, carried.data, carried.len);
}

static void check_round_trip(const struct changes *changes)
{
	autofree char *path = fuzz_file("copy", "", 0), *run = NULL;
	autochanges struct changes again;
	struct error err;

	changes_init(&again, changes->contents);
	check(bundle_write(path, "run", changes, &no_secrets, &err) == 0);
	check(bundle_read(path, &again, &run, &err) == 0);

	autojson json_t *before = changes_artifact(changes), *after = changes_artifact(&again);
	check(json_equal(before, after));
}

/* Returns the folder that holds the workspace, a file beside it, and the contents. */
static int furnish(void)
{
	static const char *const folders[] = { "contents", "ws", "ws/.git", "ws/dir", "ws/empty" };
	static const char *const files[] = { "top/beside", "top/ws/.git/config", "top/ws/file",
					     "top/ws/dir/file" };
	autoclose int home = open(fuzz_folder(), O_DIRECTORY | O_CLOEXEC);

	check(tree_remove(home, "top", false) == 0 && mkdirat(home, "top", 0700) == 0);

	int top = tree_open(home, "top", O_DIRECTORY);
	FOR_EACH(name, folders)
		check(mkdirat(top, *name, 0700) == 0);
	FOR_EACH(name, files)
		free(fuzz_file(*name, BAIT, strlen(BAIT)));
	check(symlinkat("..", top, "ws/out") == 0 && symlinkat("dir", top, "ws/in") == 0);
	return top;
}

static void check_untouched(int top, const char *folder, size_t entries, const char *bait)
{
	autodir DIR *list = tree_list(top, folder);
	autobuf struct buf text = { 0 };

	while (tree_next(list))
		entries--;
	check(entries == 0 && read_file(top, bait, KiB, &text) == 0 && streq(text.data, BAIT));
}

static void check_released(const struct change *change, const char *workspace)
{
	autofree char *path = xasprintf("%s/%s", workspace, change->path);
	autofree char *real = realpath(path, NULL), *git = xasprintf("%s/.git", workspace);
	autoclose int top = open(workspace, O_DIRECTORY | O_CLOEXEC);
	const char *name;
	autoclose int dir = tree_open_parent(top, change->path, &name);
	struct version found;

	check(dir >= 0 && tree_read(dir, name, -1, &found) == 0);
	check(version_same_content(&found, &change->new));
	/* One that was there already is the user's own. */
	if (real && !streq(change->path, "out"))
		check(path_within(real, workspace) && !path_within(real, git));
}

static void release(struct changes *changes, int top)
{
	autofree char *workspace = xasprintf("%s/top/ws", fuzz_folder());
	autojson json_t *refusals = json_array(), *made = review_make(changes, workspace);
	struct review review = review_read(made);
	autobuf struct buf words = { 0 }, patch = { 0 };
	struct error err = { "" };

	review_list(&review, true, &words);
	review_warnings(&review, &words);
	/* A fuzzer has no parent to run git, so files are shown whole. */
	if (!refused(patch_make(changes, &no_secrets, true, &patch, &err), &err))
		patch_present(&patch, false, &words);
	/* Commits are git's to read, in a jail. */
	json_array_clear(changes->refs);
	check(check_changes(changes, workspace, refusals, &err) == 0);

	bool applied = !refused(apply_changes(changes, workspace, &err), &err);
	check(applied == (json_array_size(refusals) == 0));
	FOR_CHANGES(change, changes)
		if (applied && change->new.mode)
			check_released(change, workspace);
	check_untouched(top, "", 3, "beside");
	check_untouched(top, "ws/.git", 1, "ws/.git/config");
}

void fuzz(const char *data, size_t len)
{
	autojson json_t *records = values_of(data, len);
	autoclose int top = furnish(), contents = tree_open(top, "contents", O_DIRECTORY);
	autochanges struct changes changes;
	autobuf struct buf file = { 0 };

	if (after_prefix(data, "EZAF"))
		buf_add(&file, data, len);
	else
		seal(records, contents, &file);
	changes_init(&changes, contents);
	if (!read_bundle(file.data, file.len, &changes))
		return;
	check_round_trip(&changes);
	release(&changes, top);
}
