#include "tool-runner/init/seen.h"

#include <time.h>

#include "tool-runner/init/files.h"

/* Beyond these, the oldest are forgotten. */
#define VERSIONS_MAX 4096
#define BUSY_BYTES_MAX MiB

struct period {
	int64_t from_ns, to_ns;
};

static int64_t in_ns(struct timespec time)
{
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return in_ns(now);
}

void seen_note(struct seen *seen, const char *path, const struct stat *info)
{
	seen->versions = seen->versions ?: json_object();
	map_put_latest(seen->versions, path, val_bytes(info, sizeof *info), VERSIONS_MAX);
}

void seen_forget(struct seen *seen, const char *path)
{
	json_object_del(seen->versions, path);
}

static bool was_busy(const struct seen *seen, int64_t time_ns)
{
	struct period period;

	for (size_t at = 0; at < seen->busy.len; at += sizeof period) {
		memcpy(&period, seen->busy.data + at, sizeof period);
		if (period.from_ns <= time_ns && time_ns <= period.to_ns)
			return true;
	}
	return seen->commands > 0 && seen->busy_since_ns <= time_ns;
}

bool seen_is_outdated(const struct seen *seen, const char *path, const struct stat *now)
{
	const char *version = json_string_value(json_object_get(seen->versions, path));
	struct stat read;

	if (!version)
		return false;
	memcpy(&read, version, sizeof read);
	return !file_is_unchanged(&read, now) && !was_busy(seen, in_ns(now->st_ctim));
}

void seen_follow(struct seen *seen, const char *path, const struct stat *after)
{
	if (json_object_get(seen->versions, path))
		seen_note(seen, path, after);
}

/* Files are stamped by the coarse clock, or by the exact one, which is ahead of it. */
void seen_on_command_start(struct seen *seen)
{
	if (seen->commands++ == 0)
		seen->busy_since_ns = now_ns(CLOCK_REALTIME_COARSE);
}

void seen_on_command_end(struct seen *seen)
{
	struct period period = { seen->busy_since_ns, now_ns(CLOCK_REALTIME) };

	if (--seen->commands > 0 || !seen->versions)
		return;
	if (seen->busy.len >= BUSY_BYTES_MAX)
		buf_drop_front(&seen->busy, BUSY_BYTES_MAX / 2);
	buf_add(&seen->busy, &period, sizeof period);
}
