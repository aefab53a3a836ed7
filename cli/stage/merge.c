#include "cli/stage/merge.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/stage/check.h"
#include "cli/stage/job.h"

struct merge {
	struct change *change;
	struct version user;
	json_t *refusal;
	bool by_lines; /* both changed the content, and not alike */
};

/* Keeps the user's version, if the change and it are all plain files. */
static bool merge_begin(struct merge *merge, const struct changes *changes, int top,
			json_t *refusal)
{
	struct change *change = changes_find(changes, get_str(refusal, "path"));
	struct version *user = &merge->user;
	const char *name;

	if (!change || !streq(get_str(refusal, "reason"), CHECK_CHANGED) ||
	    !S_ISREG(change->old.mode) || !S_ISREG(change->new.mode))
		return false;
	*merge = (struct merge){ change, .refusal = refusal };

	autoclose int dir = tree_open_parent(top, change->path, &name);
	if (dir < 0 || tree_read(dir, name, -1, user) < 0 || !S_ISREG(user->mode) ||
	    user->size > CONTENT_MAX || content_keep(changes->contents, dir, name, user) < 0)
		return false;
	merge->by_lines = !version_same_content(user, &change->old) &&
			  !version_same_content(user, &change->new) &&
			  !version_same_content(&change->old, &change->new);
	return true;
}

static int put_text(int job, size_t n, const char *part, const void *data, size_t len,
		    struct error *err)
{
	autofree char *name = xasprintf("%zu.%s", n, part);

	return job_put(job, name, data, len, err);
}

static int put_version(int job, size_t n, const char *part, int contents,
		       const struct version *version, struct error *err)
{
	automap struct mapping content = { 0 };

	try(content_map(contents, version, &content, err));
	return put_text(job, n, part, content.data, content.len, err);
}

static int put_sides(int job, size_t n, int contents, const struct merge *merge, struct error *err)
{
	const struct change *change = merge->change;
	autojson json_t *hash = hash_value(change->old.hash);

	try(put_version(job, n, "user", contents, &merge->user, err));
	try(put_version(job, n, "run", contents, &change->new, err));
	if (content_exists(contents, &change->old))
		return put_version(job, n, "base", contents, &change->old, err);
	try(put_text(job, n, "path", change->path, strlen(change->path), err));
	return put_text(job, n, "hash", json_string_value(hash), json_string_length(hash), err);
}

/* Yields the job's folder. */
static int run_git(const struct merge *merges, size_t count, int contents, struct error *err)
{
	autoclose int job = try(scratch_open(STAGE_JOB, err));

	for (size_t n = 0; n < count; n++)
		if (merges[n].by_lines)
			try(put_sides(job, n, contents, &merges[n], err));
	try(job_run(job, ASK_MERGE, "", err));
	return steal_fd(job);
}

/* Returns why there is no result, or NULL. */
static const char *take_result(int job, size_t n, int contents, struct version *result)
{
	autofree char *merged = xasprintf("%zu.merged", n),
		      *conflict = xasprintf("%zu.conflict", n);

	if (faccessat(job, conflict, F_OK, 0) == 0)
		return "the two edits conflict";
	if (tree_read(job, merged, -1, result) < 0 || !S_ISREG(result->mode))
		return "the version that both began with is gone";
	return content_keep(contents, job, merged, result) < 0 ? "the merge cannot be kept" : NULL;
}

static void merge_finish(const struct merge *merge, struct version result)
{
	struct change *change = merge->change;
	uint32_t flipped = change->old.mode ^ change->new.mode;

	result.mode = (merge->user.mode & ~flipped) | (change->new.mode &flipped);
	change->old = merge->user;
	change->new = result;
	/* Nothing that the run built has seen the user's edit. */
	change->time = UINT64_MAX;
}

void merge_changes(struct changes *changes, const char *workspace, json_t *refusals, json_t *merged)
{
	autofree struct merge *merges = xcalloc(json_array_size(refusals) + 1, sizeof *merges);
	autoclose int top = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool needs_git = false;
	size_t count = 0;
	struct error err;

	FOR_ITEMS(refusal, refusals)
		if (merge_begin(&merges[count], changes, top, refusal))
			needs_git |= merges[count++].by_lines;

	autoclose int job = needs_git ? run_git(merges, count, changes->contents, &err) : -1;
	for (size_t n = 0; n < count; n++) {
		const struct merge *merge = &merges[n];
		const struct change *change = merge->change;
		struct version result = version_same_content(&change->old, &change->new)
						? merge->user
						: change->new;
		const char *why = !merge->by_lines ? NULL
				  : job < 0        ? err.text
					    : take_result(job, n, changes->contents, &result);

		if (why) {
			map_put(merge->refusal, "reason",
				val_printf(CHECK_CHANGED ", and %s", why));
			continue;
		}
		merge_finish(merge, result);
		list_add(merged, val_str(change->path));
		json_object_clear(merge->refusal);
	}
	for (size_t i = json_array_size(refusals); i-- > 0;)
		if (json_object_size(json_array_get(refusals, i)) == 0)
			json_array_remove(refusals, i);
}
