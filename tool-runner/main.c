#include <sys/wait.h>
#include <unistd.h>

#include "common/flags.h"
#include "common/io.h"
#include "common/process.h"
#include "proto/memfd_value.h"
#include "tool-runner/broker.h"
#include "tool-runner/spawner.h"

static const struct flag flags[] = {
	UPLINK_FLAGS(FLAG_ROW){ "root", FLAG_LIST, "PATH",
				"workspaces and mounts must lie beneath one of these" },
	{ "private", FLAG_LIST, "PATH", "refuse a jail that would see this" },
	{ "home", FLAG_TEXT, "DIR", "the user's home, which jails get an empty copy of" },
	{ "path", FLAG_TEXT, "DIR:...", "the PATH whose toolchains jails get" },
	{ "require", FLAG_LIST, "LAYER", "start no jail without it" },
	{ "toolchain", FLAG_LIST, "DIR", "a further toolchain" },
	{ "checkout", FLAG_TEXT, "DIR", "the workspace of every run, of which each gets a copy" },
	{ "checkout-fd", FLAG_COUNT, "N", "an inherited socket to what makes those copies" },
	{ "expect-fd", FLAG_COUNT, "N",
	  "a file with the first run's settings, to build its jail early" },
	{ 0 },
};

/* What is wrong with the settings is said when the router sends them. */
static void order_early(struct broker *broker, int fd)
{
	autojson json_t *open = NULL;
	struct error unused;

	if (fd >= 0 && memfd_value_read(fd, &open, &unused) == 0 && get_str(open, "workspace"))
		order_place(&broker->early, NULL, broker->spawner, open, &unused);
}

int main(int argc, char **argv)
{
	static struct broker broker;
	struct error err;
	pid_t spawner;

	process_init();
	json_t *given =
		flags_of_program(flags, argc, argv, "Runs shell and file effects in jails.");
	autofree char *init = sibling_program("ezaf-jail-init");
	const struct runner_config config = {
		.roots = json_object_get(given, "root"),
		.privates = json_object_get(given, "private"),
		.toolchains = json_object_get(given, "toolchain"),
		.home = get_str(given, "home"),
		.path = get_str(given, "path") ?: "",
		.init = init,
	};

	if (!get_str(given, "checkout") != !json_object_get(given, "checkout-fd"))
		die("--checkout and --checkout-fd go together");
	/* First, so that it has neither the channel's keys nor the broker's confinement. */
	broker.spawner = spawner_start(&config, &spawner, &err);
	if (broker.spawner < 0)
		die("%s", err.text);
	order_early(&broker, (int)get_int(given, "expect-fd", -1));
	process_raise_fd_limit();
	broker.base = loop_new(false);
	broker.required = json_object_get(given, "require");
	broker_serve(&broker, given);
	if (broker_confine(&err) < 0)
		die("%s", err.text);
	event_base_dispatch(broker.base);
	broker_stop(&broker);
	waitpid(spawner, NULL, 0);
	_exit(0);
}
