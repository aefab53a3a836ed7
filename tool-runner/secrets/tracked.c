#include "tool-runner/secrets/tracked.h"

#include <sys/stat.h>

#include "common/path.h"

struct query {
	json_t *wanted; /* from paths in the repository to whole ones */
	json_t *tracked;
};

/* The workspace, or the submodule or other repository in it that `path` belongs to. */
static char *top_of(const char *workspace, const char *path)
{
	autofree char *folder = path_parent(path), *dot_git = xasprintf("%s/.git", folder);
	struct stat info;

	if (streq(folder, workspace) || lstat(dot_git, &info) == 0)
		return steal(folder);
	return top_of(workspace, folder);
}

static void note(const char *path, uint32_t size, void *context)
{
	const struct query *query = context;
	const char *whole = size > 0 ? get_str(query->wanted, path) : NULL;

	if (whole)
		map_put(query->tracked, whole, json_true());
}

json_t *tracked_among(const struct plan *plan, json_t *paths)
{
	autojson json_t *by_top = json_object();
	struct query query = { .tracked = json_object() };
	const char *path;
	json_t *unused;

	json_object_foreach(paths, path, unused) {
		bool inside = path_within(path, plan->workspace) && !streq(path, plan->workspace);
		autofree char *top = inside ? top_of(plan->workspace, path) : NULL;

		if (top)
			map_put(map_member(by_top, top, json_object), path + strlen(top) + 1,
				val_str(path));
	}
	json_object_foreach(by_top, path, query.wanted) {
		autofree char *git_dir = NULL, *common = NULL;

		if (plan->git_dir && streq(path, plan->workspace))
			git_each_tracked(plan->git_dir, plan->git_common, note, &query);
		else
			git_locate(path, &git_dir, &common);
		if (git_dir)
			git_each_tracked(git_dir, common, note, &query);
	}
	return query.tracked;
}
