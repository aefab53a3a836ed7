#include "tool-runner/jail/workspace.h"

#include <fnmatch.h>

#include "tool-runner/git.h"
#include "tool-runner/jail/root.h"

#define SECRET_FILE_MAX (256 * KiB)
#define SECRET_FILES_MAX 64
/* Start-up walks no tree: it reads the top folder, and tries a few names in the folders there. */
#define TOP_ENTRIES_MAX 4096
#define SUBFOLDERS_MAX 128

static const char *const secret_patterns[] = { ".env", ".env.*", ".envrc" };
static const char *const template_patterns[] = { "*.example", "*.sample", "*.template", "*.dist" };
static const char *const secrets_in_subfolders[] = { ".env", ".env.local" };

static int guard_git(const struct plan *plan, json_t *hidden, struct error *err)
{
	autobuf struct buf pointer = { 0 };
	bool is_pointer = read_regular(plan->workspace, ".git", MiB, &pointer);
	const struct {
		const char *dir, *name;
		bool read_only;
	} pins[] = {
		{ plan->git_common, "", false },
		/* Where .git is a file, it says which repository this is. */
		{ is_pointer ? plan->workspace : NULL, ".git", true },
		{ plan->git_common, "hooks", true },
		{ plan->git_common, "config", true },
		{ plan->git_dir, "config.worktree", true },
		{ plan->git_dir, "commondir", true },
		{ plan->git_dir, "gitdir", true },
	};
	autofree char *config_path = xasprintf("%s/config", plan->git_common);
	autobuf struct buf config = { 0 }, clean = { 0 };

	FOR_EACH(pin, pins) {
		autofree char *path = pin->dir ? xasprintf("%s/%s", pin->dir, pin->name) : NULL;

		if (path)
			try(root_pin(path, pin->read_only, err));
	}
	if (!read_regular(plan->git_common, "config", MiB, &config) ||
	    !git_config_without_secrets(buf_str(&config), &clean))
		return 0;
	list_add(hidden, val_printf("the credentials in %s", config_path));
	return root_cover(config_path, buf_str(&clean), err);
}

static void consider(const struct plan *plan, const char *name, json_t *found)
{
	autobuf struct buf text = { 0 };

	if (json_object_size(found) < SECRET_FILES_MAX &&
	    read_regular(plan->workspace, name, SECRET_FILE_MAX, &text))
		map_put(found, name, val_buf(&text));
}

/* A map from the paths of likely secret files to their contents. */
static json_t *find_secret_files(const struct plan *plan)
{
	autodir DIR *top = opendir(plan->workspace);
	json_t *found = json_object();
	size_t entries = 0, folders = 0;

	consider(plan, ".env", found);
	for (struct dirent *entry; top && entries++ < TOP_ENTRIES_MAX && (entry = readdir(top));) {
		FOR_EACH(pattern, secret_patterns)
			if (fnmatch(*pattern, entry->d_name, 0) == 0)
				consider(plan, entry->d_name, found);
		if (entry->d_type != DT_DIR || streq(entry->d_name, ".") ||
		    streq(entry->d_name, "..") || folders++ >= SUBFOLDERS_MAX)
			continue;
		FOR_EACH(name, secrets_in_subfolders) {
			autofree char *path = xasprintf("%s/%s", entry->d_name, *name);

			consider(plan, path, found);
		}
	}
	return found;
}

static void forget_tracked(const char *path, void *found)
{
	json_object_del(found, path);
}

static bool is_template(const char *name)
{
	FOR_EACH(pattern, template_patterns)
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

static bool is_granted(const struct plan *plan, const char *path)
{
	const struct bind *bind = plan_covering(plan, path);

	return bind && streq(bind->source, path);
}

static int guard_secrets(const struct plan *plan, json_t *hidden, json_t *inspect,
			 struct error *err)
{
	autojson json_t *found = find_secret_files(plan);
	const char *name;
	json_t *text;

	json_object_foreach(found, name, text)
		list_add(inspect, map_of("path", val_printf("%s/%s", plan->workspace, name), "text",
					 json_incref(text)));
	/* History has a tracked file anyway, and a commit would record its cover as a change. */
	if (plan->git_dir && json_object_size(found) > 0)
		git_each_tracked(plan->git_dir, plan->git_common, forget_tracked, found);
	json_object_foreach(found, name, text) {
		autofree char *path = xasprintf("%s/%s", plan->workspace, name);

		if (is_template(name) || is_granted(plan, path))
			continue;
		try(root_cover(path, "", err));
		list_add(hidden, val_str(path));
	}
	return 0;
}

int workspace_guard(const struct plan *plan, json_t *brief, struct error *err)
{
	json_t *hidden = json_array(), *inspect = json_array();

	map_put(brief, "hidden", hidden);
	map_put(brief, "inspect", inspect);
	if (plan->git_dir)
		try(guard_git(plan, hidden, err));
	return guard_secrets(plan, hidden, inspect, err);
}
