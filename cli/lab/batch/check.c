/* A task's check, in a fresh jail, on a copy of the stage with the protected files put back. */
#include "cli/lab/batch/batch.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/config/options.h"
#include "cli/ledger/runs.h"
#include "cli/session/workspace/workspace.h"
#include "cli/stage/copy.h"
#include "cli/stage/store.h"
#include "common/path.h"
#include "proto/stage.h"

#define CHECK_MS (10 * 60 * 1000LL)
/* In the stage's folder, which a service's runner can mount and the agent's jail cannot see. */
#define COPY "check"

/* The agent may have put a link or a file in place of a folder on the way, or locked one. */
static int make_way(int top, const char *path)
{
	autofree char *names = xstrdup(path);
	autoclose int dir = try(tree_open(top, "", O_DIRECTORY));
	char *rest = names;

	for (;;) {
		const char *name = strsep(&rest, "/");
		struct stat info;

		if (fstat(dir, &info) < 0 || fchmod(dir, info.st_mode | S_IRWXU) < 0)
			return -errno;
		if (!rest)
			return steal_fd(dir);
		if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(info.st_mode)) {
			unlinkat(dir, name, 0);
			if (mkdirat(dir, name, 0755) < 0)
				return -errno;
		}

		int next = try(tree_open(dir, name, O_DIRECTORY));
		closep(&dir);
		dir = next;
	}
}

static int restore(int original, int copy, const char *path, struct error *err)
{
	const char *name;
	autoclose int from = tree_open_parent(original, path, &name), to = make_way(copy, path);
	int r = from < 0 ? from : to < 0 ? to : tree_remove(to, name, false);

	if (r < 0 && (r != -ENOENT || from < 0 || to < 0))
		return fail(err, r, "cannot put %s back: %s", path, strerror(-r));
	return copy_tree(&(struct copy){ 0 }, from, name, to, name, err);
}

/* A run that changed nothing has no tree any more. */
static int prepare(json_t *task, const char *run, const struct store *store, struct error *err)
{
	autoclose int original = open(get_str(task, "workspace"), O_DIRECTORY | O_CLOEXEC);
	autoclose int left = run_has_unreleased(run)
				     ? tree_open(store->dir, STORE_TREE "/" STAGE_WORK, O_DIRECTORY)
				     : tree_open(original, "", O_DIRECTORY);

	if (original < 0 || left < 0)
		return fail(err, -EIO, "cannot read the workspace, or its stage");
	try(copy_tree(&(struct copy){ 0 }, left, ".", store->dir, COPY, err));

	autoclose int copy = tree_open(store->dir, COPY, O_DIRECTORY);
	if (copy < 0)
		return fail(err, copy, "cannot read the stage's copy: %s", strerror(-copy));
	/* As a file or a link, it would lead the jail to a repository elsewhere. */
	unlinkat(copy, ".git", 0);
	FOR_ITEMS(path, json_object_get(task, "protect"))
		try(restore(original, copy, json_string_value(path), err));
	return 0;
}

/* A path that is hidden in the workspace must be hidden in its copy too. */
static json_t *hide_in_copy(const char *flag, const char *workspace, const char *copy)
{
	const char *path = after_prefix(flag, "--hide=");
	autofree char *real = path ? xrealpath(path) : NULL;

	return real && path_within(real, workspace)
		       ? val_printf("--hide=%s%s", copy, real + strlen(workspace))
		       : NULL;
}

/* What the agent could write to, the check does not see. */
static json_t *words_for(const struct batch *batch, json_t *task, const char *copy,
			 const char *ledger)
{
	json_t *words = child_words(batch, "exec");
	autojson json_t *flags = json_array();
	const char *files = get_str(task, "check_files");

	attempt_flags(batch, task, FLAG_SETS(jail_flags), flags);
	FOR_ITEMS(flag, flags) {
		if (!after_prefix(json_string_value(flag), "--rw="))
			list_add(words, json_incref(flag));
		list_add(words,
			 hide_in_copy(json_string_value(flag), get_str(task, "workspace"), copy));
	}
	list_add(words, files ? val_printf("--ro=%s", files) : NULL);
	list_add(words, files ? val_printf("--env=CHECK_FILES=%s", files) : NULL);

	autojson json_t *rest = list_of(
		val_str("--policy=workspace"), val_str("--read-only=false"),
		val_printf("--workspace=%s", copy), val_printf("--ledger=%s", ledger),
		val_printf("--timeout=%lldms", (long long)get_int(task, "check_timeout", CHECK_MS)),
		val_str("--"), val_str("sh"), val_str("-ec"), get_ref(task, "check"));
	json_array_extend(words, rest);
	return words;
}

int check_run(const struct batch *batch, const struct attempt *attempt, const char *run,
	      struct error *err)
{
	autofree char *log = attempt_file(batch, attempt, "check.log"),
		      *ledger = attempt_file(batch, attempt, "check.ledger");
	autostore struct store store = STORE_CLOSED;

	try(store_open(&store, run, false, err));

	autofree char *copy = xasprintf("%s/" COPY, store.path);
	autojson json_t *words = words_for(batch, attempt->task, copy, ledger);
	int r = prepare(attempt->task, run, &store, err) ?: child_run(words, NULL, log, log, err);
	tree_remove(store.dir, COPY, false);
	if (r > 0 && access(ledger, F_OK) < 0) {
		child_last_words(log, err);
		return -EIO;
	}
	return r;
}
