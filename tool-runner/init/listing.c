#include "tool-runner/init/listing.h"

#include <fcntl.h>
#include <limits.h>

#include "common/value.h"

#define BYTES_MAX (64 * MiB)

/* By path: {inode, files}, with a NUL after each file's name. A confirmed one gains `unchanged`. */
static json_t *folders;
static bool complete;

struct room {
	int64_t entries;
	size_t bytes;
};

static unsigned char type_of(int dir, const struct dirent *entry)
{
	struct stat info;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type;
	if (fstatat(dir, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
		return DT_REG;
	return (unsigned char)IFTODT(info.st_mode);
}

static void list_folder(int parent, const char *name, struct buf *path, struct room *room)
{
	size_t len = path->len;
	int fd = len < PATH_MAX ? openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	autodir DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	autobuf struct buf files = { 0 };
	struct stat info;

	if (!dir || fstat(fd, &info) < 0) {
		complete = false;
		return;
	}
	room->bytes += len;
	for (struct dirent *entry; (entry = readdir(dir)); buf_truncate(path, len)) {
		const char *inner = entry->d_name;
		unsigned char type = type_of(fd, entry);

		if (streq(inner, ".") || streq(inner, "..") || strcasecmp(inner, ".git") == 0)
			continue;
		if (room->entries-- <= 0 || (room->bytes += strlen(inner)) > BYTES_MAX) {
			complete = false;
			break;
		}
		if (type == DT_REG || type == DT_LNK)
			buf_add(&files, inner, strlen(inner) + 1);
		if (type == DT_DIR) {
			buf_printf(path, "%s%s", len > 0 ? "/" : "", inner);
			list_folder(fd, inner, path, room);
		}
	}
	map_put(folders, buf_str(path),
		map_of("inode", val_int(info.st_ino), "files", val_buf(&files)));
}

void listing_take(int64_t budget)
{
	autobuf struct buf path = { 0 };

	folders = json_object();
	complete = true;
	list_folder(AT_FDCWD, ".", &path, &(struct room){ budget });
}

bool listing_is_complete(void)
{
	return complete;
}

bool listing_has_folder(const char *path, const struct stat *info)
{
	json_t *folder = json_object_get(folders, path);

	return folder && (ino_t)get_int(folder, "inode", 0) == info->st_ino;
}

void listing_confirm(const char *path, bool changed)
{
	map_put(json_object_get(folders, path), "unchanged", json_boolean(!changed));
}

void listing_each_gone(bool all_confirmed, void (*visit)(const char *path, void *context),
		       void *context)
{
	const char *path;
	json_t *folder;

	json_object_foreach(folders, path, folder) {
		if (get_bool(folder, "unchanged"))
			continue;

		size_t len;
		const char *files = get_bytes(folder, "files", &len);
		autoclose int dir =
			open(*path ? path : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		/* It may still be reached, by way of a link. */
		bool gone = dir < 0 ? errno == ENOENT || errno == ENOTDIR
				    : all_confirmed && !json_object_get(folder, "unchanged");

		complete &= gone || dir >= 0;
		for (const char *name = files; name < files + len; name += strlen(name) + 1) {
			autofree char *whole = xasprintf("%s%s%s", path, *path ? "/" : "", name);
			struct stat info;

			if (gone || (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0
					     ? errno == ENOENT
					     : !S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode)))
				visit(whole, context);
		}
	}
}
