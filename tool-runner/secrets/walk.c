#include "tool-runner/secrets/walk.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/path.h"

/* The user's editor needs watches too, and both draw on one allowance. */
#define WATCHES_MAX 20000
#define EVENTS (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW)
/* The clock that stamps files moves in steps, of 10 ms at most. */
#define STAMP_STEP_MS 20

json_t *walk_stamp(const struct stat *info)
{
	int64_t changed = info->st_ctim.tv_sec * 1000 + info->st_ctim.tv_nsec / 1000000;

	if (llabs(wall_clock_ms() - changed) <= STAMP_STEP_MS)
		return json_null();
	return val_bytes((int64_t[]){ (int64_t)info->st_ino, changed }, 2 * sizeof(int64_t));
}

bool walk_unchanged(const char *path, json_t *stamp)
{
	struct stat info;
	autojson json_t *now = lstat(path, &info) == 0 ? walk_stamp(&info) : NULL;

	return json_is_string(now) && json_equal(now, stamp);
}

const char *walk_relative(const struct walk *walk, const char *path)
{
	path += strlen(walk->workspace);
	return path + (*path == '/');
}

static bool watch(struct walk *walk, const char *folder)
{
	int number = walk->may_watch ? inotify_add_watch(walk->inotify, folder, EVENTS) : -1;
	char key[16];

	if (number < 0) {
		walk->may_watch &= errno != ENOSPC;
		return false;
	}
	snprintf(key, sizeof key, "%d", number);
	map_put(walk->watched, key, val_str(folder));
	walk->may_watch = json_object_size(walk->watched) < WATCHES_MAX;
	return true;
}

/* Only --hide patterns lead the walk into such a folder. */
static bool is_installed(const struct walk *walk, const char *path)
{
	autofree char *folder = xstrdup(walk_relative(walk, path));

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		const struct secret_kind *kind = secret_kinds_find_folder(walk->kinds, folder);
		if (kind && kind->when == SECRET_NEVER)
			return true;
	}
	return false;
}

static void list_folder(struct walk *walk, const char *folder);

static void consider(struct walk *walk, const char *path, bool is_folder)
{
	const char *relative = walk_relative(walk, path);
	const struct secret_kind *kind = is_folder ? secret_kinds_find_folder(walk->kinds, relative)
						   : secret_kinds_find(walk->kinds, relative, NULL);
	bool skipped = kind && kind->when == SECRET_NEVER;

	if (streq(basename(path), ".git"))
		return;
	if (json_object_get(walk->named, path) || (kind && kind->when == SECRET_ALWAYS) ||
	    (kind && !(is_folder && skipped) && !is_installed(walk, path)))
		map_put(walk->noticed, path, json_true());
	else if (is_folder && (!skipped || walk->kinds->any_always) &&
		 !json_object_get(walk->polled, path))
		list_folder(walk, path);
}

/* The names come first, so that one folder is open at a time however deep the tree. */
static void read_names(DIR *dir, struct buf *names)
{
	struct stat info;

	for (struct dirent *entry; (entry = readdir(dir));) {
		char type = (char)entry->d_type;

		if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
			continue;
		if (type == DT_UNKNOWN &&
		    fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
			type = (char)IFTODT(info.st_mode);
		buf_add(names, &type, 1);
		buf_add(names, entry->d_name, strlen(entry->d_name) + 1);
	}
}

static void list_folder(struct walk *walk, const char *folder)
{
	bool watched = watch(walk, folder);
	/* By way of the dot, so that it also fails if the folder can be read and not searched. */
	autofree char *inside = xasprintf("%s/.", folder);
	DIR *dir = unless_starved(opendir(inside));
	autobuf struct buf names = { 0 }, path = { 0 };
	struct stat info;

	/* Its owner could open it up, and so could the jail. */
	if (!dir && errno == EACCES)
		map_put(walk->noticed, folder, json_false());
	if (!dir || watched)
		json_object_del(walk->polled, folder);
	if (!dir)
		return;
	if (!watched)
		map_put(walk->polled, folder,
			fstat(dirfd(dir), &info) == 0 ? walk_stamp(&info) : json_null());
	read_names(dir, &names);
	closedir(dir);
	buf_printf(&path, "%s/", folder);
	for (size_t at = 0, base = path.len; at < names.len;
	     at += strlen(names.data + at + 1) + 2) {
		buf_truncate(&path, base);
		buf_puts(&path, names.data + at + 1);
		consider(walk, path.data, names.data[at] == DT_DIR);
	}
}

void walk_start(struct walk *walk)
{
	walk->polled = json_object();
	walk->watched = json_object();
	walk->inotify = -1;
	list_folder(walk, walk->workspace);
}

void walk_watch(struct walk *walk)
{
	walk->inotify = inotify_init1(IN_NONBLOCK);
	walk->may_watch = walk->inotify >= 0;
}

static void on_event(struct walk *walk, const struct inotify_event *event)
{
	char key[16];

	snprintf(key, sizeof key, "%d", event->wd);

	const char *folder = get_str(walk->watched, key);
	autofree char *path = folder && event->len ? xasprintf("%s/%s", folder, event->name) : NULL;
	if (event->mask & IN_Q_OVERFLOW)
		list_folder(walk, walk->workspace);
	else if (event->mask & IN_IGNORED)
		json_object_del(walk->watched, key);
	else if (path)
		consider(walk, path, event->mask & IN_ISDIR);
}

/* Not to the end of the queue, which a busy jail could put off for ever. */
void walk_read_events(struct walk *walk)
{
	int waiting = 0;

	if (walk->inotify < 0 || ioctl(walk->inotify, FIONREAD, &waiting) < 0 || waiting == 0)
		return;

	autofree char *events = xmalloc((size_t)waiting);
	ssize_t len = read(walk->inotify, events, (size_t)waiting);
	for (ssize_t at = 0; at < len;) {
		const struct inotify_event *event = (void *)(events + at);

		on_event(walk, event);
		at += (ssize_t)(sizeof *event + event->len);
	}
}

bool walk_update(struct walk *walk)
{
	autojson json_t *polled = json_object();
	const char *folder;
	json_t *stamp;

	walk_read_events(walk);
	json_object_foreach(walk->polled, folder, stamp)
		map_put(polled, folder, json_incref(stamp));
	json_object_foreach(polled, folder, stamp) {
		/* The watch comes before the look, so that nothing falls between them. */
		if (watch(walk, folder))
			json_object_del(walk->polled, folder);
		if (!walk_unchanged(folder, stamp))
			list_folder(walk, folder);
	}
	return json_object_size(polled) == 0;
}
