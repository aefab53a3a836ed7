#include "cli/places.h"

#include <fcntl.h>
#include <pwd.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/io.h"

#define LEDGER_SUFFIX ".ledger"

const char *place_home(void)
{
	const char *home = getenv("HOME");
	const struct passwd *account = home && home[0] == '/' ? NULL : getpwuid(geteuid());

	return account ? account->pw_dir : home && home[0] == '/' ? home : "/";
}

static char *xdg_place(const char *variable, const char *fallback, const char *rest)
{
	const char *set = getenv(variable);

	return set && set[0] == '/' ? xasprintf("%s%s", set, rest)
				    : xasprintf("%s/%s%s", place_home(), fallback, rest);
}

char *place_config(void)
{
	return xdg_place("XDG_CONFIG_HOME", ".config", "");
}

char *place_state(void)
{
	return xdg_place("XDG_STATE_HOME", ".local/state", "/ezaf");
}

static char *place_runs(void)
{
	autofree char *state = place_state();

	return xasprintf("%s/runs", state);
}

char *run_id_new(void)
{
	int64_t now = wall_clock_ms();
	char when[32];
	struct tm utc;

	strftime(when, sizeof when, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){ now / 1000 }, &utc));
	return xasprintf("%s-%03d%06x", when, (int)(now % 1000), randombytes_uniform(1 << 24));
}

int ledger_create(const char *run, char **path, struct error *err)
{
	autofree char *runs = place_runs();
	struct stat info;

	if (!*path && make_dirs(runs, 0700) < 0)
		return fail(err, -errno,
			    "cannot make %s for ledgers: %m. Set XDG_STATE_HOME, or give --ledger",
			    runs);
	if (!*path)
		*path = xasprintf("%s/%s" LEDGER_SUFFIX, runs, run);

	autoclose int fd =
		open(*path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600);
	if (fd < 0 || fstat(fd, &info) < 0)
		return fail(err, -errno, "cannot make the ledger %s: %m. Check --ledger", *path);
	if (!S_ISREG(info.st_mode) || info.st_size > 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
		return fail(
			err, -EEXIST,
			"%s exists, and a ledger is never overwritten. Give --ledger a new file",
			*path);
	if (fchmod(fd, 0600) < 0)
		return fail(err, -errno, "cannot make the ledger %s private: %m", *path);
	return steal_fd(fd);
}

int ledger_find(const char *run, char **path, struct error *err)
{
	autofree char *runs = place_runs(), *latest = NULL;
	autodir DIR *dir = opendir(runs);
	size_t matches = 0;

	if (run && (strchr(run, '/') || access(run, F_OK) == 0)) {
		*path = xstrdup(run);
		return 0;
	}
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!after_prefix(entry->d_name, run ?: "") ||
		    !streq(strrchr(entry->d_name, '.'), LEDGER_SUFFIX))
			continue;
		if (matches++ == 0 || strcmp(entry->d_name, latest) > 0) {
			free(latest);
			latest = xstrdup(entry->d_name);
		}
	}
	if (matches == 0)
		return fail(err, -ENOENT,
			    "there is no run %s%sin %s. Give a run's id or a ledger's path",
			    run ?: "", run ? " " : "", runs);
	if (run && matches > 1)
		return fail(err, -ENOTUNIQ, "%zu runs start with %s. Give more of the id", matches,
			    run);
	*path = xasprintf("%s/%s", runs, latest);
	return 0;
}
