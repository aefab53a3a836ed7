/* The methods that follow links, which fs.stat does not. A path is resolved a name at a time. */
#include <limits.h>

#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"
#include "common/path.h"

#define LINKS_MAX 40

struct resolution {
	char *real, *rest; /* the path so far, and what is left of it */
	int links;         /* that were met */
	step_fn *answer;
};

static void resolution_free(void *state)
{
	struct resolution *path = state;

	free(path->real);
	free(path->rest);
	free(path);
}

static step_fn on_step;

/* `dir` has no links in it, so a `..` after it can be taken by its text. */
static void step(struct query *query, const char *dir, const char *rest)
{
	struct resolution *path = query->state;
	const char *name = rest + strspn(rest, "/"), *end = strchrnul(name, '/');
	autofree char *joined = xasprintf("%s/%.*s", dir, (int)(end - name), name);

	free(steal_as(path->rest, xstrdup(end + strspn(end, "/"))));
	free(steal_as(path->real, path_tidy(joined)));
	query_request(query, "fs.stat", map_of("path", val_str(path->real)), on_step);
}

static void follow(struct query *query, const char *target)
{
	struct resolution *path = query->state;
	autofree char *dir = path_parent(path->real);
	autofree char *rest = xasprintf("%s/%s", target, path->rest);

	if (++path->links > LINKS_MAX || strlen(rest) >= PATH_MAX)
		query_refuse(query, JSONRPC_FAILED, "%s has too many links", query->path);
	else
		step(query, *target == '/' ? "/" : dir, rest);
}

static void on_step(struct query *query, const struct file_value *file)
{
	struct resolution *path = query->state;

	if (file->target)
		follow(query, file->target);
	else if (*path->rest)
		step(query, path->real, path->rest);
	else
		path->answer(query, file);
}

/* The workspace's own path is real, which spares most steps. */
static void resolve(struct query *query, step_fn *answer)
{
	const char *workspace = query->executor->connection->server->run.workspace;
	const char *start = path_within(query->path, workspace) ? workspace : "/";
	struct resolution *path = xcalloc(1, sizeof *path);

	path->answer = answer;
	query->state = path;
	query->free_state = resolution_free;
	step(query, start, query->path + strlen(start));
}

static void answer_path(struct query *query, const struct file_value *file)
{
	const struct resolution *path = query->state;

	query_answer(query, map_of("path", wire_uri(path->real)));
}

void codex_canonicalize(struct query *query)
{
	resolve(query, answer_path);
}

static void answer_metadata(struct query *query, const struct file_value *file)
{
	bool was_resolved = query->state;

	query_answer(query,
		     map_of("isDirectory", json_boolean(streq(file->type, "dir")), "isFile",
			    json_boolean(streq(file->type, "file")), "isSymlink",
			    json_boolean(was_resolved), "size", val_int(file->size), "createdAtMs",
			    val_int(0), "modifiedAtMs", val_int(file->mtime_ms)));
}

static void on_stat(struct query *query, const struct file_value *file)
{
	if (file->target)
		resolve(query, answer_metadata);
	else
		answer_metadata(query, file);
}

void codex_metadata(struct query *query)
{
	query_request(query, "fs.stat", map_of("path", val_str(query->path)), on_stat);
}
