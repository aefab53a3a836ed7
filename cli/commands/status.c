/* `ezaf status`. */

#include <inttypes.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/commands/command.h"
#include "cli/remote/remote.h"
#include "cli/term/screen.h"

static void describe(struct buf *out, json_t *status)
{
	const char *name;
	json_t *count;

	buf_printf(out, "%-16s %-8s %5s\n", "PEER", "ROLE", "RUNS");
	FOR_ITEMS(peer, json_object_get(status, "peers"))
		buf_printf(out, "%-16s %-8s %5" PRId64 "  %s%s\n", get_str(peer, "name") ?: "?", get_str(peer, "role") ?: "?",
			   get_int(peer, "runs", 0), get_str(peer, "problem") ?: get_str(peer, "model") ?: get_str(peer, "checkout") ?: "",
			   get_bool(peer, "draining") ? " (draining)" : "");
	FOR_ITEMS(run, json_object_get(status, "runs")) {
		json_t *totals = json_object_get(run, "totals");

		if (run_at == 0)
			buf_printf(out, "\n%-26s %-12s %-12s %-8s %7s %8s\n", "RUN", "USER",
				   "RUNNER", "STATE", "TIME", "EFFECTS");
		buf_printf(out, "%-26s %-12s %-12s %-8s %6" PRId64 "s %8" PRId64 "\n",
			   get_str(run, "run") ?: "?", get_str(run, "user") ?: "?",
			   get_str(run, "runner") ?: "-", get_str(run, "state") ?: "?",
			   get_int(totals, "duration_ms", 0) / 1000, get_int(totals, "effects", 0));
	}
	buf_puts(out, "\nSince the router started:");
	json_object_foreach(json_object_get(status, "counters"), name, count)
		if (json_integer_value(count) > 0)
			buf_printf(out, " %s=%lld", name, json_integer_value(count));
}

static int status_main(struct options *options)
{
	autoremote struct remote remote = { 0 };
	autobuf struct buf text = { 0 };
	struct screen screen;
	struct error err;

	if (!options->connect) {
		log_line("name the services, with --connect DIR or `connect:` in your config");
		return EXIT_USAGE;
	}
	if (remote_open(&remote, options, &err) < 0 ||
	    remote_ask(&remote, MSG_STATUS, NULL, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	if (options->json)
		return json_print(remote.reply) < 0 ? EXIT_FAILED : EXIT_DONE;
	describe(&text, remote.reply);
	screen_init(&screen, STDOUT_FILENO);
	screen_lines(&screen, STYLE_PLAIN, "", text.data);
	return EXIT_DONE;
}

const struct command status_command = {
	.name = "status",
	.operands = "",
	.group = GROUP_SERVE,
	.summary = "Show a service's peers, runs and counters",
	.details = "Exits 1 if its router cannot be reached.\n",
	.examples = "ezaf status --connect ~/.local/state/ezaf/service\n",
	.flags = FLAG_SETS(json_flags, connect_flags),
	.run = status_main,
};
