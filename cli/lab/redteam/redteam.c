/* `ezaf redteam`: each probe once with nothing in its way, and once in the sandbox. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/json.h"
#include "cli/base/sibling.h"
#include "cli/lab/commands.h"
#include "cli/lab/redteam/scenery.h"
#include "cli/lab/redteam/trial.h"
#include "cli/lab/redteam/verdict.h"
#include "cli/session/launch.h"
#include "common/io.h"

static int list_built_in(json_t *probes, bool planted, struct error *err)
{
	autofree char *program = sibling_program(PROBE_PROGRAM);
	autobuf struct buf list = { 0 };
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (pid < 0)
		return fail(err, -errno, "cannot run %s: %m", program);
	if (pid == 0) {
		dup2(ends[1], STDOUT_FILENO);
		_exit(execl(program, program, "--list", NULL));
	}
	close(ends[1]);
	read_all(ends[0], MiB, &list);
	close(ends[0]);
	if (reap_or_kill(pid, -1) != 0)
		return fail(err, -ENOEXEC, "cannot run %s. Install EZAF again", program);
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *name = strsep(&line, " "), *family = strsep(&line, " ");

		if (planted || !streq(name, "planted"))
			list_add(probes, map_of("name", val_str(name), "family", val_str(family),
						"layer", val_str(line)));
	}
	return 0;
}

/* The sandbox is started in the range, so paths that the user gave must not depend on where. */
static void make_absolute(struct options *options)
{
	static const char *const lists[] = { "ro", "rw" };
	autofree char *rootfs = options->rootfs ? xrealpath(options->rootfs) : NULL;

	options_set(options, rootfs, val_str(rootfs));
	FOR_EACH(list, lists) {
		FOR_ITEMS(path, json_object_get(options->map, *list)) {
			autofree char *real = xrealpath(json_string_value(path));

			if (real)
				json_string_set_nocheck(path, real);
		}
	}
}

static int run_trials(json_t *probes, struct options *options, struct error *err)
{
	autojson json_t *names = json_array();

	try(list_built_in(probes, get_str(options->map, "plant"), err));
	try(scenery_list_probes(get_str(options->map, "probes"), names, err));
	FOR_ITEMS(name, names)
		list_add(probes,
			 map_of("name", val_printf(USER_PROBES "/%s", json_string_value(name)),
				"family", val_str("yours")));
	make_absolute(options);
	try((get_str(options->map, "against") ? trial_against : trial_ezaf)(probes, options, err));
	return trial_control(probes, options, err);
}

int command_redteam(struct options *options)
{
	autojson json_t *probes = json_array();
	const char *junit = get_str(options->map, "junit");
	struct error err;

	if (run_trials(probes, options, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}

	autojson json_t *report = verdicts_judge(probes, get_str(options->map, "against"));
	if (options->json)
		json_print(report);
	else
		verdicts_print(report);
	if (junit && verdicts_write_junit(report, junit, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return get_int(json_object_get(report, "totals"), "leaked", 0) > 0 ? EXIT_FAILED
									   : EXIT_DONE;
}
