#include "cli/stage/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/stage/commits.h"
#include "cli/stage/copy.h"
#include "cli/stage/recent.h"
#include "cli/stage/remote_bundle.h"
#include "common/git.h"
#include "common/io.h"
#include "common/path.h"
#include "proto/bounds.h"
#include "proto/pack.h"
#include "proto/stage.h"

#define PATIENCE_MS 1000

bool store_has(const char *run, const char *name)
{
	autofree char *place = place_stage(run), *path = xasprintf("%s/%s", place, name);

	return run_id_valid(run) && access(path, F_OK) == 0;
}

json_t *value_load(const char *path)
{
	autobuf struct buf packed = { 0 };
	json_t *value = NULL;
	struct error unused;

	if (read_file(AT_FDCWD, path, MESSAGE_MAX, &packed) == 0)
		unpack_value(packed.data, packed.len, &value, &unused);
	return value;
}

json_t *store_get(const char *run, const char *name)
{
	autofree char *place = place_stage(run), *path = xasprintf("%s/%s", place, name);

	return run_id_valid(run) ? value_load(path) : NULL;
}

int store_put(const struct store *store, const char *name, json_t *value, struct error *err)
{
	autobuf struct buf packed = { 0 };

	try(pack_value(value, &packed, err));
	if (tree_put(store->dir, name, packed.data, packed.len) < 0)
		return fail(err, -errno, "cannot write %s/%s: %m", store->path, name);
	return 0;
}

int store_list_secrets(const struct store *store, json_t *lists, struct error *err)
{
	static const char *const names[] = { STORE_EARLIER, STAGE_SECRETS };

	FOR_EACH(name, names) {
		autojson json_t *kept = store_get(store->run, *name);

		if (!kept && store_has(store->run, *name))
			return fail(err, -EBADMSG, "the list of secrets in %s is damaged",
				    store->path);
		FOR_ITEMS(list, kept)
			list_add(lists, list_has(lists, list) ? NULL : json_incref(list));
	}
	return 0;
}

static int open_folder(int dir, const char *name)
{
	return mkdirat(dir, name, 0700) < 0 && errno != EEXIST ? -errno
							       : tree_open(dir, name, O_DIRECTORY);
}

int store_explain_missing(const char *run, struct error *err)
{
	autofree char *place = place_stage(run);

	if (store_has(run, "."))
		return fail(err, -EBADMSG, "the stage %s is damaged, or was never finished", place);
	return fail(err, -ENOENT,
		    "run %.64s has no stage. Without --stage, a run changes the workspace itself",
		    run ?: "?");
}

int store_lock(struct store *store, const char *run, struct error *err)
{
	autofree char *place = place_stage(run);

	if (!store_has(run, "."))
		return store_explain_missing(run, err);
	if (!(store->path = xrealpath(place)) ||
	    (store->dir = open(store->path, O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    TEMP_FAILURE_RETRY(flock(store->dir, LOCK_EX)) < 0)
		return fail(err, -errno, "cannot use the stage %s: %m. Check XDG_STATE_HOME",
			    place);
	store->run = xstrdup(run);

	autojson json_t *about = store_get(run, STORE_ABOUT);
	schema_keep(&store->about, store_about_read(about));
	return 0;
}

int store_open(struct store *store, const char *run, bool may_be_new, struct error *err)
{
	try(store_lock(store, run, err));
	if ((store->contents = open_folder(store->dir, STORE_CONTENTS)) < 0)
		return fail(err, -errno, "cannot use the stage %s: %m. Check XDG_STATE_HOME",
			    store->path);
	if (!store->about.workspace && (!may_be_new || store_has(run, STAGE_BASE)))
		return store_explain_missing(run, err);
	return 0;
}

void store_close(struct store *store)
{
	free(store->run);
	free(store->path);
	closep(&store->contents);
	closep(&store->dir);
	json_decref(store->about.map);
	*store = (struct store)STORE_CLOSED;
}

/* Where a git folder's copy is in the tree. */
static json_t *place_in_tree(const char *folder, const char *workspace, const char *common)
{
	if (!folder)
		return NULL;
	return path_within(folder, workspace)
		       ? val_printf(STAGE_WORK "%s", folder + strlen(workspace))
		       : val_printf(STAGE_GIT "%s", folder + strlen(common));
}

static int copy_in(struct copy *copy, const char *folder, int tree, const char *as,
		   struct error *err)
{
	autoclose int from = open(folder, O_DIRECTORY | O_CLOEXEC);
	struct stat info;

	if (from < 0 || fstat(from, &info) < 0)
		return fail(err, -errno, "cannot read %s: %m", folder);
	/* Root's jails see a mount with the rights of the owner of its top. */
	if (geteuid() == 0 && fchown(tree, info.st_uid, info.st_gid) < 0 && errno != EINVAL)
		return fail(err, -errno, "cannot give the stage to the workspace's owner: %m");

	int r = copy_tree(copy, from, ".", tree, as, err);
	return r < 0 ? fail_while(err, r, "cannot stage %s", folder) : 0;
}

/* From the copy, which no jail has had yet, since the real ones may have moved on. */
static int keep_origin(const struct store *store, int tree, struct error *err)
{
	const struct {
		const char *folder, *name;
	} parts[] = { { store->about.git_common, "refs" },
		      { store->about.git_common, "packed-refs" },
		      { store->about.git_dir, "HEAD" } };
	autoclose int origin = open_folder(store->dir, STORE_ORIGIN);

	FOR_EACH(part, parts) {
		autoclose int from = part->folder ? tree_open(tree, part->folder, O_DIRECTORY) : -1;

		if (from >= 0)
			try(copy_tree(&(struct copy){ 0 }, from, part->name, origin, part->name,
				      err));
	}
	return 0;
}

/* Files are stamped by a coarse clock. A jail's first change must get a later stamp than a copy. */
static void await_tick(void)
{
	struct timespec exact, coarse;

	clock_gettime(CLOCK_REALTIME, &exact);
	for (int ms = 0; ms < 100 && clock_gettime(CLOCK_REALTIME_COARSE, &coarse) == 0 &&
			 (coarse.tv_sec != exact.tv_sec ? coarse.tv_sec < exact.tv_sec
							: coarse.tv_nsec <= exact.tv_nsec);
	     ms++)
		usleep(1000);
}

static int fill(struct store *store, const char *workspace, const char *ledger, struct error *err)
{
	autofree char *git_dir = NULL, *common = NULL, *dot_git = xasprintf("%s/.git", workspace);
	autoclose int tree = open_folder(store->dir, STAGE_TREE);
	autobase struct base base = { 0 };

	if (tree < 0)
		return fail(err, tree, "cannot make a stage in %s: %m", store->path);
	git_locate(workspace, &git_dir, &common);

	/* clang-format off */
	autojson json_t *about = map_of(
		"workspace", val_str(workspace),
		"ledger", val_str(ledger),
		"repository", val_str(common),
		"git_dir", place_in_tree(git_dir, workspace, common),
		"git_common", place_in_tree(common, workspace, common),
		"no_git", json_boolean(faccessat(AT_FDCWD, dot_git, F_OK, AT_SYMLINK_NOFOLLOW) < 0));
	/* clang-format on */
	schema_keep(&store->about, store_about_read(about));

	/* Objects are named by their hashes, and released only by way of the refs. */
	autofree char *objects = xasprintf("%s/objects", store->about.git_common ?: "");
	struct copy copy = { &base, objects, monotonic_ms() + PATIENCE_MS };
	if (common && !path_within(common, workspace))
		try(copy_in(&copy, common, tree, STAGE_GIT, err));
	try(copy_in(&copy, workspace, tree, STAGE_WORK, err));
	try(keep_origin(store, tree, err));
	if (copy.unreadable > 0)
		log_line(
			"warning: the stage lacks %zu of the workspace's files, which you cannot read",
			copy.unreadable);
	try(store_put(store, STORE_ABOUT, store->about.map, err));
	keep_recent(store->contents, tree, &base);
	await_tick();
	return base_save(&base, store->dir, err);
}

int store_fill(struct store *store, const char *workspace, const char *ledger, struct error *err)
{
	struct error unused;

	if (store_has(store->run, STAGE_BASE)) {
		if (!streq(store->about.workspace, workspace))
			return fail(err, -EINVAL,
				    "the run has staged changes to %s. Leave --workspace out",
				    store->about.workspace);
		map_put(store->about.map, "ledger", val_str(ledger));
		store->about = store_about_read(store->about.map);
		return store_put(store, STORE_ABOUT, store->about.map, err);
	}
	try(store_empty(store, err));
	closep(&store->contents);
	store->contents = open_folder(store->dir, STORE_CONTENTS);

	int r = fill(store, workspace, ledger, err);
	if (r < 0)
		store_empty(store, &unused);
	return r;
}

int store_empty(struct store *store, struct error *err)
{
	static const char *const lasting[] = { STORE_ABOUT, STAGE_SECRETS, STORE_EARLIER, NULL };
	int r = tree_remove(store->dir, STAGE_BASE, false) ?: tree_empty(store->dir, lasting);

	return r < 0 ? fail(err, r, "cannot clear %s: %s", store->path, strerror(-r)) : 0;
}

static void advance_path(struct base *base, const struct change *change)
{
	autofree char *path = xasprintf(STAGE_WORK "/%s", change->path);
	struct known *known = base_find(base, path);

	if (known)
		*known = (struct known){ known->path, change->new };
	else
		base_add(base, path, &change->new, NULL);
	/* The folders above it are empty no more. */
	for (char *slash; change->new.mode && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		if ((known = base_find(base, path)) && S_ISDIR(known->version.mode))
			known->version.mode = 0;
	}
}

int store_advance(struct store *store, const struct changes *released, struct error *err)
{
	autobase struct base base = { 0 };

	if (store_has(store->run, STAGE_REMOTE_BUNDLE))
		return remote_bundle_advance(store, released, err);
	try(base_load(&base, store->dir, err));
	FOR_CHANGES(change, released)
		advance_path(&base, change);
	try(base_save(&base, store->dir, err));
	return changes_have_commits(released) ? commits_advance(store, released, err) : 0;
}
