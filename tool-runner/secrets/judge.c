#include "tool-runner/secrets/judge.h"

#include <ctype.h>
#include <unistd.h>

#include "common/path.h"
#include "common/text.h"
#include "proto/bounds.h"
#include "tool-runner/secrets/tracked.h"

/* Of all the files that the router searches for the vendor's key, and of each. */
#define INSPECTED_MAX (16 * MiB)
#define INSPECTED_FILE_MAX (256 * KiB)

static const char *label_of(const struct judge *judge, const char *path)
{
	return path_within(path, judge->plan->workspace) ? walk_relative(&judge->walk, path) : path;
}

/* It is the same after a rename. */
static char *version_of(const struct stat *info)
{
	return xasprintf("%ju %jd.%ld %jd", (uintmax_t)info->st_ino, (intmax_t)info->st_mtim.tv_sec,
			 info->st_mtim.tv_nsec, (intmax_t)info->st_size);
}

static void hide(struct judge *judge, const char *path, const struct buf *text)
{
	if (!json_object_get(judge->hidden, path))
		list_add(map_member(judge->findings, "hidden", json_array), val_str(path));
	map_put(judge->hidden, path, json_true());
	list_add(judge->to_cover, val_str(path));
	if (text)
		values_add_hidden(&judge->values, label_of(judge, path), buf_str(text));
}

static void submit(struct judge *judge, const char *path, const struct buf *text)
{
	if (judge->started || text->len > INSPECTED_FILE_MAX ||
	    judge->inspected + text->len > INSPECTED_MAX)
		return;
	judge->inspected += text->len;
	list_add(map_member(judge->findings, "inspect", json_array),
		 map_of("path", val_str(path), "text", val_buf(text)));
}

/* By --ro or --rw of just this file. */
static bool is_granted(const struct plan *plan, const char *path)
{
	const struct bind *bind = plan_covering(plan, path);

	return bind && streq(bind->source, path);
}

/* `name` says which kind it is. It differs from `path` where it is a link to that. */
static void decide_file(struct judge *judge, const char *path, const char *name,
			const struct stat *info, bool tracked)
{
	autofree char *version = version_of(info);
	autobuf struct buf text = { 0 };
	bool read = read_regular("", path, FILE_MAX, &text);

	text_decode(&text);
	if (json_object_get(judge->hidden, path)) {
		hide(judge, path, &text);
		return;
	}

	const struct secret_kind *kind =
		secret_kinds_find(&judge->kinds, name, read ? &text : NULL);
	if (!kind)
		return;
	if (kind->when == SECRET_ALWAYS) {
		hide(judge, path, &text);
		return;
	}
	submit(judge, path, &text);
	/* History has a tracked file anyway, and a commit would record its cover as a change. */
	if (tracked || kind->when == SECRET_NEVER || is_granted(judge->plan, path) ||
	    json_object_get(judge->made, version))
		values_add_readable(&judge->values, buf_str(&text));
	else if (info->st_size > 0)
		hide(judge, path, &text);
}

/* A folder is noticed because a rule matches it, or because it could not be listed. */
static void decide_folder(struct judge *judge, const char *path, const struct stat *info,
			  bool matched)
{
	bool can_be_opened_up = info->st_uid == geteuid() || streq(path, judge->plan->workspace);

	if (matched ? !is_granted(judge->plan, path) : !judge->started && can_be_opened_up)
		hide(judge, path, NULL);
}

/* A link with a secret's name stands for the file that it leads to, if that is the user's. */
static void follow_link(struct judge *judge, const char *link, json_t *batch)
{
	autofree char *real = xrealpath(link);
	const struct bind *bind = real ? plan_covering(judge->plan, real) : NULL;
	struct stat info;

	if (!bind || bind->kind < BIND_GRANTED || stat(real, &info) < 0 || !S_ISREG(info.st_mode))
		return;
	if (json_object_get(judge->hidden, link))
		hide(judge, real, NULL);

	/* A target goes by its own name, if that settles it. */
	const struct secret_kind *own =
		secret_kinds_find(&judge->kinds, label_of(judge, real), NULL);
	if (!own || own->mark)
		map_put(judge->walk.named, real, val_str(label_of(judge, link)));
	map_put(batch, real, json_true());
}

static json_t *take_batch(struct judge *judge, bool all)
{
	json_t *batch = json_object(), *matched;
	const char *path;
	struct stat info;
	void *next;

	json_object_foreach_safe(judge->walk.noticed, next, path, matched)
	{
		if (!all && !json_object_get(judge->hidden, path))
			continue;
		if (lstat(path, &info) == 0 && S_ISLNK(info.st_mode))
			follow_link(judge, path, batch);
		else
			map_put(batch, path, matched);
		json_object_del(judge->walk.noticed, path);
	}
	return batch;
}

void judge_decide(struct judge *judge, bool all)
{
	autojson json_t *batch = take_batch(judge, all);
	autojson json_t *tracked = all ? tracked_among(judge->plan, batch) : NULL;
	const char *path;
	json_t *matched;
	struct stat info;

	json_object_foreach(batch, path, matched) {
		json_object_del(judge->judged, path);
		if (lstat(path, &info) < 0)
			continue;
		if (json_is_true(matched))
			map_put(judge->judged, path, walk_stamp(&info));
		if (S_ISDIR(info.st_mode))
			decide_folder(judge, path, &info, json_is_true(matched));
		else if (S_ISREG(info.st_mode))
			decide_file(judge, path,
				    get_str(judge->walk.named, path) ?: label_of(judge, path),
				    &info, json_object_get(tracked, path));
	}
}

static void notice_changed(struct judge *judge, json_t *paths)
{
	const char *path;
	json_t *unused;

	json_object_foreach(paths, path, unused)
		if (!walk_unchanged(path, json_object_get(judge->judged, path)))
			map_put(judge->walk.noticed, path, json_true());
}

void judge_look(struct judge *judge)
{
	if (!walk_update(&judge->walk))
		notice_changed(judge, judge->judged);
	/* These may lie where nothing is watched. */
	notice_changed(judge, judge->walk.named);
}

static bool is_in_name(char c)
{
	return isalnum((uint8_t)c) || c == '.' || c == '_' || c == '-';
}

static bool has_name(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++)
		if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
			return true;
	return false;
}

/* The kernel does not tell who made a file. So in doubt it is the user's, and is hidden. */
void judge_credit_jail(struct judge *judge, const char *writes)
{
	const char *path;
	json_t *unused;
	struct stat info;

	json_object_foreach(judge->walk.noticed, path, unused) {
		if (!has_name(writes, basename(path)) || lstat(path, &info) < 0)
			continue;

		autofree char *version = version_of(&info);
		map_put(judge->made, version, json_true());
	}
}

static bool matches_any(const struct judge *judge, struct secret_kind *kind)
{
	const struct secret_kinds alone = { kind, 1 };
	const char *path;
	json_t *unused;

	json_object_foreach(judge->judged, path, unused)
		if (secret_kinds_find_folder(&alone, label_of(judge, path)))
			return true;
	return false;
}

void judge_start(struct judge *judge, const struct plan *plan)
{
	const struct jail_request *request = plan->request;

	*judge = (struct judge){ plan,
				 .walk = { plan->workspace, &judge->kinds, json_object(),
					   json_object() },
				 .judged = json_object(),
				 .hidden = json_object(),
				 .made = json_object(),
				 .findings = json_object(),
				 .to_cover = json_array() };
	secret_kinds_read(&judge->kinds, request->secret_rules);
	values_init(&judge->values);
	for (const struct jail_path *p = request->paths; p < request->paths + request->count; p++) {
		if (p->kind == PATH_HIDDEN && plan_covering(plan, p->path)) {
			map_put(judge->hidden, p->path, json_true());
			map_put(judge->walk.named, p->path, json_true());
		}
	}
	walk_start(&judge->walk);
	notice_changed(judge, judge->walk.named);
	judge_decide(judge, true);
	judge->started = true;
	for (struct secret_kind *kind = judge->kinds.list;
	     kind < judge->kinds.list + judge->kinds.count; kind++)
		if (kind->when == SECRET_ALWAYS && !matches_any(judge, kind))
			list_add(map_member(judge->findings, "unmatched", json_array),
				 val_str(kind->pattern));
}
