/*
 * The methods that follow links, which fs.stat does not. A path is resolved a name at a time. The
 * query's notes have the `real` path so far, the `rest`, and how many `links` were met.
 */
#include <limits.h>

#include "cli/confined/codex/executor.h"
#include "cli/confined/codex/wire.h"
#include "common/path.h"

#define LINKS_MAX 40

static void answer_metadata(struct query *query, json_t *info)
{
	const char *type = get_str(info, "type");

	query_answer(query, map_of("isDirectory", json_boolean(streq(type, "dir")), "isFile",
				   json_boolean(streq(type, "file")), "isSymlink",
				   json_boolean(get_bool(query->notes, "is_link")), "size",
				   get_ref(info, "size"), "createdAtMs", val_int(0), "modifiedAtMs",
				   get_ref(info, "mtime_ms")));
}

static void on_step(struct query *query, json_t *info);

/* `dir` has no links in it, so a `..` after it can be taken by its text. */
static void step(struct query *query, const char *dir, const char *rest)
{
	const char *name = rest + strspn(rest, "/"), *end = strchrnul(name, '/');
	autofree char *joined = xasprintf("%s/%.*s", dir, (int)(end - name), name);
	autofree char *real = path_tidy(joined);

	map_put(query->notes, "rest", val_str(end + strspn(end, "/")));
	map_put(query->notes, "real", val_str(real));
	query_request(query, "fs.stat", map_of("path", val_str(real)), on_step);
}

static void follow(struct query *query, const char *target)
{
	autofree char *dir = path_parent(get_str(query->notes, "real"));
	autofree char *rest = xasprintf("%s/%s", target, get_str(query->notes, "rest"));
	int64_t links = get_int(query->notes, "links", 0) + 1;

	map_put(query->notes, "links", val_int(links));
	if (links > LINKS_MAX || strlen(rest) >= PATH_MAX)
		query_refuse(query, JSONRPC_FAILED, "%s has too many links", query->path);
	else
		step(query, *target == '/' ? "/" : dir, rest);
}

static void on_step(struct query *query, json_t *info)
{
	const char *real = get_str(query->notes, "real"), *rest = get_str(query->notes, "rest");

	if (get_str(info, "target"))
		follow(query, get_str(info, "target"));
	else if (*rest)
		step(query, real, rest);
	else if (get_bool(query->notes, "is_link"))
		answer_metadata(query, info);
	else
		query_answer(query, map_of("path", wire_uri(real)));
}

/* The workspace's own path is real, which spares most steps. */
static void resolve(struct query *query, json_t *notes)
{
	const char *workspace = get_str(query->executor->connection->server->settings, "workspace");
	const char *start = path_within(query->path, workspace) ? workspace : "/";

	query->notes = notes;
	step(query, start, query->path + strlen(start));
}

void codex_canonicalize(struct query *query)
{
	resolve(query, json_object());
}

static void on_stat(struct query *query, json_t *info)
{
	if (get_str(info, "target"))
		resolve(query, map_of("is_link", json_true()));
	else
		answer_metadata(query, info);
}

void codex_metadata(struct query *query)
{
	query_request(query, "fs.stat", map_of("path", val_str(query->path)), on_stat);
}
