#include "tool-runner/jail/workspace.h"

#include <fnmatch.h>
#include <unistd.h>

#include "common/path.h"
#include "tool-runner/jail/root.h"
#include "tool-runner/jail/worktrees.h"

#define SECRET_FILE_MAX (256 * KiB)
#define SECRET_FILES_MAX GIT_QUERY_NAMES_MAX
/* Start-up walks no tree: it reads the top folder, and tries a few names in the folders there. */
#define TOP_ENTRIES_MAX 4096
#define SUBFOLDERS_MAX 128

static const char *const secret_patterns[] = { ".env", ".env.*", ".envrc" };
static const char *const template_patterns[] = { "*.example", "*.sample", "*.template", "*.dist" };
static const char *const secrets_in_subfolders[] = { ".env", ".env.local" };

static int pin_read_only(const struct plan *plan, const char *dir, const char *name,
			 struct error *err)
{
	autofree char *path = xasprintf("%s/%s", dir, name);

	return root_pin(plan, path, true, err);
}

static int guard_git(const struct plan *plan, json_t *hidden, struct error *err)
{
	static const char *const shared[] = { "hooks", "config" };
	static const char *const own[] = { "config.worktree", "commondir", "gitdir" };
	autofree char *config_path = xasprintf("%s/config", plan->git_common);
	autoclose int pointer = open_regular(plan->workspace, ".git");
	autobuf struct buf clean = { 0 };

	try(root_pin(plan, plan->git_common, false, err));
	/* Where .git is a file, it says which repository this is. */
	if (pointer >= 0)
		try(pin_read_only(plan, plan->workspace, ".git", err));
	FOR_EACH(name, shared)
		try(pin_read_only(plan, plan->git_common, *name, err));
	FOR_EACH(name, own)
		try(pin_read_only(plan, plan->git_dir, *name, err));
	try(worktrees_guard(plan, err));
	if (try(git_query_config(&plan->parsers.repository, plan->git_common, &clean, err)) == 0)
		return 0;
	list_add(hidden, val_printf("the credentials in %s", config_path));
	return root_cover(plan, config_path, buf_str(&clean), err);
}

/* Run from a checkout, EZAF lies in the workspace, and its next adapter will be given the key. */
static int guard_programs(const struct plan *plan, struct error *err)
{
	autofree char *folder = path_parent(plan->config->init);
	const struct bind *bind = plan_covering(plan, folder);
	autodir DIR *dir =
		bind && bind->kind == BIND_WRITABLE ? unless_starved(opendir(folder)) : NULL;

	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (after_prefix(entry->d_name, "ezaf") &&
		    faccessat(dirfd(dir), entry->d_name, X_OK, 0) == 0 && entry->d_type != DT_DIR)
			try(pin_read_only(plan, folder, entry->d_name, err));
	return 0;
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
	autodir DIR *top = unless_starved(opendir(plan->workspace));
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
		try(git_query_drop_tracked(&plan->parsers.repository, plan->git_dir,
					   plan->git_common, found, err));
	json_object_foreach(found, name, text) {
		autofree char *path = xasprintf("%s/%s", plan->workspace, name);

		if (is_template(name) || is_granted(plan, path))
			continue;
		try(root_cover(plan, path, "", err));
		list_add(hidden, val_str(path));
		list_add(plan->masks, val_str(path));
	}
	return 0;
}

int workspace_guard(const struct plan *plan, json_t *config, struct error *err)
{
	json_t *hidden = json_array(), *inspect = json_array();

	map_put(config, "hidden", hidden);
	map_put(config, "inspect", inspect);
	if (plan->git_dir)
		try(guard_git(plan, hidden, err));
	try(guard_programs(plan, err));
	map_put(config, "covered", json_incref(plan->masks));
	return guard_secrets(plan, hidden, inspect, err);
}
