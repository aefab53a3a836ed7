/* The search by which Codex finds a project's skills: breadth first, an fs.list for each folder. */
#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"

#define FOLDERS_MAX 2000
#define ENTRIES_MAX 20000

struct folder {
	STAILQ_ENTRY(folder) link;
	char *path;
	int64_t depth;
	bool is_link;
};

struct walk {
	json_t *options;             /* Codex's */
	STAILQ_HEAD(, folder) queue; /* the first is being listed */
	size_t folders;              /* that were ever in it */
	json_t *entries, *errors;
	bool truncated;
};

static void enqueue(struct walk *walk, const char *path, int64_t depth, bool is_link)
{
	struct folder *folder = xcalloc(1, sizeof *folder);

	*folder = (struct folder){ .path = xstrdup(path), .depth = depth, .is_link = is_link };
	STAILQ_INSERT_TAIL(&walk->queue, folder, link);
	walk->folders++;
}

static void dequeue(struct walk *walk)
{
	struct folder *folder = STAILQ_FIRST(&walk->queue);

	STAILQ_REMOVE_HEAD(&walk->queue, link);
	free(folder->path);
	free(folder);
}

static void walk_free(void *state)
{
	struct walk *walk = state;

	while (!STAILQ_EMPTY(&walk->queue))
		dequeue(walk);
	json_decref(walk->entries);
	json_decref(walk->errors);
	free(walk);
}

/* Notes that the walk is incomplete, if `count` has reached what Codex or we allow. */
static bool at_limit(struct walk *walk, size_t count, const char *option, int64_t most)
{
	bool reached = (int64_t)count >= MIN(get_int(walk->options, option, most), most);

	walk->truncated |= reached;
	return reached;
}

static void add_found(struct walk *walk, const char *path, const char *kind)
{
	if (!at_limit(walk, json_array_size(walk->entries), "maxEntries", ENTRIES_MAX))
		list_add(walk->entries, map_of("path", wire_uri(path), "kind", val_str(kind)));
}

static void take_entry(struct walk *walk, const struct folder *folder, json_t *item)
{
	struct file_entry entry = file_entry_read(item);
	autofree char *path = xasprintf("%s/%s", folder->path, entry.name.data);
	bool is_dir = streq(entry.type, "dir");
	bool is_link =
		streq(entry.type, "link") && get_bool(walk->options, "followDirectorySymlinks");

	if (is_dir || streq(entry.type, "file"))
		add_found(walk, path, is_dir ? "directory" : "file");
	if ((is_dir || is_link) && folder->depth < get_int(walk->options, "maxDepth", 0) &&
	    !(*entry.name.data == '.' && get_bool(walk->options, "pruneHiddenDirectories")) &&
	    !at_limit(walk, walk->folders, "maxDirectories", FOLDERS_MAX))
		enqueue(walk, path, folder->depth + 1, is_link);
}

static void list_next(struct query *query);

static void on_listed(void *context, const struct result_message *result)
{
	struct query *query = context;
	struct walk *walk = query->state;
	const struct folder *folder = STAILQ_FIRST(&walk->queue);
	bool ok = streq(result->status, "ok");
	autofree char *why = executor_explain(result);

	if (!ok && folder->depth == 0) {
		query_fail(query, result);
		return;
	}
	/* Only listing a link tells whether it leads to a folder. */
	if (ok && folder->is_link)
		add_found(walk, folder->path, "directory");
	if (!ok && !folder->is_link)
		list_add(walk->errors,
			 map_of("path", wire_uri(folder->path), "message", val_str(why)));
	FOR_ITEMS(item, file_value_read(result->value).entries)
		take_entry(walk, folder, item);
	dequeue(walk);
	list_next(query);
}

static void list_next(struct query *query)
{
	static const struct pending_effect_ops ops = { .done = on_listed };
	struct walk *walk = query->state;
	const struct folder *folder = STAILQ_FIRST(&walk->queue);

	if (folder)
		query_attempt(query, "fs.list", map_of("path", val_str(folder->path)), &ops);
	else
		query_answer(query,
			     map_of("entries", steal(walk->entries), "errors", steal(walk->errors),
				    "truncated", json_boolean(walk->truncated)));
}

void codex_walk(struct query *query)
{
	struct walk *walk = xcalloc(1, sizeof *walk);

	*walk = (struct walk){ .options = json_object_get(query->params, "options"),
			       .entries = json_array(),
			       .errors = json_array() };
	STAILQ_INIT(&walk->queue);
	enqueue(walk, query->path, 0, false);
	query->state = walk;
	query->free_state = walk_free;
	list_next(query);
}
