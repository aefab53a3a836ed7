/*
 *   homes/PROJECT/NAME/   a home. Whatever ran there before may have planted links in it
 *   homes/PROJECT/.HASH   a file to be mounted read-only, named by its text, so runs can share it
 */
#include "cli/surfaces/wrap/home.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "common/io.h"
#include "proto/home.h"
#include "proto/jail.h"
#include "proto/ledger.h"

#define NO_LINK (O_NOFOLLOW | O_CLOEXEC)

static char *project_folder(const char *workspace)
{
	autojson json_t *path = val_str(workspace), *hash = hash_of(path);
	autofree char *place = place_homes();

	return xasprintf("%s/%.64s-%.16s", place, basename(workspace), json_string_value(hash));
}

/* Removes an entry that is of another type than `wanted`. */
static void clear_unless(int dir, const char *name, mode_t wanted)
{
	struct stat info;

	if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (info.st_mode & S_IFMT) != wanted)
		unlinkat(dir, name, S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0);
}

/* Unless there is such a file already. */
static int create_beneath(int dir, const char *path, const char *text)
{
	autofree char *name = xstrndup(path, strcspn(path, "/"));
	bool last = !strchr(path, '/');

	clear_unless(dir, name, last ? S_IFREG : S_IFDIR);
	if (!last)
		mkdirat(dir, name, 0700);

	autoclose int fd = openat(
		dir, name, NO_LINK | (last ? O_WRONLY | O_CREAT | O_EXCL : O_DIRECTORY), 0600);
	if (fd < 0)
		return errno == EEXIST ? 0 : -errno;
	return last ? write_all(fd, text, strlen(text))
		    : create_beneath(fd, strchr(path, '/') + 1, text);
}

static int seed(const char *home, const char *path, const char *text, struct error *err)
{
	autoclose int dir = open(home, NO_LINK | O_DIRECTORY);
	int r = dir < 0 ? -errno : create_beneath(dir, path, text);

	return r < 0 ? fail(err, r, "cannot make %s/%s: %s. Remove it", home, path, strerror(-r))
		     : 0;
}

static int place(const char *project, const char *target, json_t *text, json_t *jail,
		 struct error *err)
{
	autojson json_t *hash = hash_of(text);
	autofree char *source = xasprintf("%s/.%.32s", project, json_string_value(hash));
	int r = access(source, F_OK) == 0
			? 0
			: replace_file(source, json_string_value(text), json_string_length(text));

	if (r == 0 && after_prefix(json_string_value(text), "#!") && chmod(source, 0700) < 0)
		r = -errno;
	if (r < 0)
		return fail(err, r, "cannot write %s: %s", source, strerror(-r));
	map_put(jail_settings_read(jail).placed, target, val_str(source));
	return 0;
}

static int add_files(const char *project, json_t *setup, json_t *jail, struct error *err)
{
	const char *home = jail_settings_read(jail).home, *path;
	json_t *text;

	json_object_foreach(json_object_get(setup, "seeds"), path, text)
		try(seed(home, after_prefix(path, "~/") ?: path, json_string_value(text), err));
	json_object_foreach(json_object_get(setup, "files"), path, text) {
		const char *in_home = after_prefix(path, "~/");
		autofree char *target = in_home ? xasprintf(LASTING_HOME "/%s", in_home) : NULL;

		if (in_home)
			try(seed(home, in_home, "", err));
		try(place(project, target ?: path, text, jail, err));
	}
	return 0;
}

int home_prepare(const char *workspace, const char *name, json_t *setup, json_t *jail,
		 json_t *flags, struct error *err)
{
	autofree char *folder = project_folder(workspace), *home = xasprintf("%s/%s", folder, name);
	autofree char *project = make_dirs(home, 0700) == 0 ? xrealpath(folder) : NULL;

	if (!project)
		return fail(err, -errno, "cannot make the CLI's home, %s: %m. Check XDG_STATE_HOME",
			    home);
	list_add(flags, val_printf("--root=%s", project));
	map_put(jail, JAIL_KEY(home), val_printf("%s/%s", project, name));
	return add_files(project, setup, jail, err);
}
