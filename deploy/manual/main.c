/* write-manual DIR: fills DIR with man1/, and with a completion script for each shell. */
#include <unistd.h>

#include "common/io.h"
#include "deploy/manual/manual.h"

const struct flag help_flag = { "help", FLAG_SWITCH, NULL, "show the examples and options" };

static const struct {
	const char *path;
	void (*write)(struct buf *out);
} files[] = {
	{ "man1/ezaf.1", man_overview },
	{ "ezaf", complete_bash },
	{ "_ezaf", complete_zsh },
	{ "ezaf.fish", complete_fish },
};

/* Each file is made anew. That changes the date of man1, which is the one that ninja looks at. */
static void save(const char *path, const struct buf *text)
{
	unlink(path);

	FILE *file = fopen(path, "wxe");
	if (!file || fputs(buf_str(text), file) < 0 || fclose(file) != 0)
		die("cannot write %s: %m", path);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		die("give one folder to write to");
	if (chdir(argv[1]) < 0 || make_dirs("man1", 0755) < 0)
		die("cannot write in %s: %m", argv[1]);

	FOR_EACH(file, files) {
		autobuf struct buf text = { 0 };

		file->write(&text);
		save(file->path, &text);
	}
	FOR_COMMANDS(command) {
		autofree char *path = xasprintf("man1/ezaf-%s.1", command->name);
		autobuf struct buf text = { 0 };

		man_command(command, &text);
		save(path, &text);
	}
	return 0;
}
