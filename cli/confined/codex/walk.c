/*
 * The search by which Codex finds a project's skills: breadth first, with an fs.list for each
 * folder. The query's notes have the `queue` of folders, how many were `listed`, and the `outcome`.
 */
#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"

#define FOLDERS_MAX 2000
#define ENTRIES_MAX 20000

static json_t *options_of(const struct query *query)
{
	return json_object_get(query->params, "options");
}

/* Notes that the walk is incomplete, if `count` has reached what Codex or we allow. */
static bool at_limit(struct query *query, size_t count, const char *option, int64_t most)
{
	if ((int64_t)count < MIN(get_int(options_of(query), option, most), most))
		return false;
	map_put(json_object_get(query->notes, "outcome"), "truncated", json_true());
	return true;
}

static json_t *found(const struct query *query, const char *list)
{
	return json_object_get(json_object_get(query->notes, "outcome"), list);
}

static void add_entry(struct query *query, const char *path, const char *kind)
{
	if (!at_limit(query, json_array_size(found(query, "entries")), "maxEntries", ENTRIES_MAX))
		list_add(found(query, "entries"),
			 map_of("path", wire_uri(path), "kind", val_str(kind)));
}

static void visit(struct query *query, json_t *folder, json_t *entry)
{
	const char *name = get_str(entry, "name") ?: "", *type = get_str(entry, "type");
	autofree char *path = xasprintf("%s/%s", get_str(folder, "path"), name);
	json_t *options = options_of(query), *queue = json_object_get(query->notes, "queue");
	int64_t depth = get_int(folder, "depth", 0) + 1;
	bool is_link = streq(type, "link") && get_bool(options, "followDirectorySymlinks");

	if (streq(type, "file") || streq(type, "dir"))
		add_entry(query, path, streq(type, "dir") ? "directory" : "file");
	if ((streq(type, "dir") || is_link) && depth <= get_int(options, "maxDepth", 0) &&
	    !(*name == '.' && get_bool(options, "pruneHiddenDirectories")) &&
	    !at_limit(query, json_array_size(queue), "maxDirectories", FOLDERS_MAX))
		list_add(queue, map_of("path", val_str(path), "depth", val_int(depth), "is_link",
				       json_boolean(is_link)));
}

static void list_next(struct query *query);

static void on_listed(void *context, json_t *result)
{
	struct query *query = context;
	int64_t at = get_int(query->notes, "listed", 0);
	json_t *folder = json_array_get(json_object_get(query->notes, "queue"), (size_t)at);
	bool ok = streq(get_str(result, "status"), "ok");
	autofree char *why = executor_explain(result);

	if (!ok && at == 0) {
		query_fail(query, result);
		return;
	}
	/* Only listing a link tells whether it leads to a folder. */
	if (ok && get_bool(folder, "is_link"))
		add_entry(query, get_str(folder, "path"), "directory");
	if (!ok && !get_bool(folder, "is_link"))
		list_add(found(query, "errors"), map_of("path", wire_uri(get_str(folder, "path")),
							"message", val_str(why)));
	FOR_ITEMS(entry, json_object_get(json_object_get(result, "value"), "entries"))
		visit(query, folder, entry);
	map_put(query->notes, "listed", val_int(at + 1));
	list_next(query);
}

static void list_next(struct query *query)
{
	static const struct pending_effect_ops ops = { .result = on_listed };
	json_t *folder = json_array_get(json_object_get(query->notes, "queue"),
					(size_t)get_int(query->notes, "listed", 0));

	if (folder)
		query_attempt(query, "fs.list", map_of("path", get_ref(folder, "path")), &ops);
	else
		query_answer(query, get_ref(query->notes, "outcome"));
}

void codex_walk(struct query *query)
{
	query->notes = map_of(
		"queue", list_of(map_of("path", val_str(query->path))), "outcome",
		map_of("entries", json_array(), "errors", json_array(), "truncated", json_false()));
	list_next(query);
}
