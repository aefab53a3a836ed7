/* `ezaf up`. */
#include "cli/commands/command.h"
#include "cli/remote/supervisor.h"

/* clang-format off */
#define UP_FLAGS(F) \
	F(PATH, dir, "dir", "DIR", "the services' folder, with their identities and `peers`") \
	F(LIST, only, "only", "PART", "start just this: router, adapter, runner or fetcher") \
	F(LIST, listen, "listen", "ADDR", \
	  "a socket or HOST:PORT for the router, besides DIR/router.sock") \
	F(TEXT, router, "router", "ADDR", "with --only: where the router is (default: DIR)") \
	F(PATH, ledgers, "ledgers", "DIR", \
	  "where the router keeps ledgers (default: DIR/ledgers)") \
	F(SECONDS, drain, "drain", "SECONDS", \
	  "after SIGTERM, how long runs may go on before they are parked (default: 20)") \
	F(PATHS, root, "root", "PATH", "a folder beneath which workspaces and mounts may lie") \
	F(PATH, checkout, "checkout", "DIR", \
	  "with --only runner: give each run a copy of this, and return its changes") \
	F(PATH, identity, "identity", "FILE", \
	  "who you are to them (default: DIR/user.key, or ~/.config/ezaf/identity.key)") \
	F(LIST, require, "require", "LAYER", \
	  "start no jail without this layer: landlock, ebpf-net or ebpf-lsm")
/* clang-format on */
FLAGS(up_flags, UP_FLAGS);

static int up_main(struct options *options)
{
	struct up_flags own = up_flags_read(options->map);
	struct error err;

	/* The config's identity is the user's, for --connect. */
	if (!options_read(options->given).identity && !own.only)
		options_set(options, identity, NULL);

	int r = supervisor_run(options,
			       &(struct service_settings){
				       own.dir, own.router, own.ledgers, own.checkout, own.only,
				       own.listen, own.root, count_or(own.drain, DRAIN_MS) },
			       &err);

	if (r < 0)
		log_line("%s", err.text);
	return r == 0 ? EXIT_DONE : r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

const struct command up_command = {
	.name = "up",
	.operands = "",
	.group = GROUP_SERVE,
	.summary = "Run the router, the adapter and the runner as services",
	.details =
		"It makes DIR and any missing identity, and admits you to --workspace. Clients then take\n"
		"--connect DIR. SIGHUP reads identities, policies and the key again, and SIGTERM drains.\n",
	.examples = "ezaf up --dir ~/.local/state/ezaf/service\n",
	.flags = FLAG_SETS(FLAG_TABLE(UP_FLAGS), model_flags, policy_flags, workspace_flags),
	.run = up_main,
};
