#include "cli/ledger/last_use.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/ledger/runs.h"
#include "common/io.h"

#define USES_FILE "last-use"
/* Each time that the file has grown by this much, it is cut down to a line for each run. */
#define COMPACT_EVERY ((off_t)(64 * KiB))

static void compact(const char *path)
{
	autojson json_t *ids = runs_list();
	autobuf struct buf text = { 0 };

	FOR_ITEMS(id, ids)
		buf_printf(&text, "\n%s", json_string_value(id));
	replace_file(path, text.data, text.len);
}

static void append(const char *run, int flags)
{
	autofree char *state = place_state(), *path = xasprintf("%s/" USES_FILE, state);
	/* The line break comes first, to end whatever a crash left. */
	autofree char *line = xasprintf("\n%s", run);

	if (flags & O_CREAT)
		make_dirs(state, 0700);

	/* Without that folder, no run is listed at all. */
	autoclose int lock = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (lock < 0 || flock(lock, LOCK_EX) < 0)
		return;

	autoclose int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0600);
	if (fd < 0 && errno == ENOENT)
		return;
	if (fd < 0 || write_all(fd, line, strlen(line)) < 0)
		log_line("warning: cannot write %s (%m), so name the run %s in later commands",
			 path, run);
	else if (lseek(fd, 0, SEEK_CUR) % COMPACT_EVERY < (off_t)strlen(line))
		compact(path);
	else
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void last_use_note(const char *run)
{
	append(run, O_CREAT);
}

void last_use_renew(const char *run)
{
	append(run, 0);
}

json_t *last_use_load(void)
{
	autofree char *state = place_state(), *path = xasprintf("%s/" USES_FILE, state);
	autobuf struct buf text = { 0 };
	json_t *uses = json_object();

	if (read_file(AT_FDCWD, path, GiB, &text) < 0)
		die_if_starved();
	for (size_t at = 0, len; at < text.len; at += len + 1) {
		len = strcspn(text.data + at, "\n");
		json_object_setn_new(uses, text.data + at, len, val_int(at));
	}
	return uses;
}

static int64_t last_use_of(json_t *uses, const char *id)
{
	return json_integer_value(json_object_getn(uses, id, run_root_length(id)));
}

int last_use_compare(json_t *uses, const char *a, const char *b)
{
	int64_t later_by = last_use_of(uses, a) - last_use_of(uses, b);

	return later_by ? (later_by > 0) - (later_by < 0) : strcmp(a, b);
}
