/* `ezaf doctor`: builds a real jail, runs a command in it, and says what was in force. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/base/scratch.h"
#include "cli/commands/command.h"
#include "cli/session/session.h"
#include "cli/term/screen.h"
#include "proto/layer.h"

static const char *const purposes[LAYER_COUNT] = {
	[LAYER_NAMESPACES] = "the host's files, processes and network do not exist in the jail",
	[LAYER_SECCOMP] = "only listed syscalls are allowed",
	[LAYER_LANDLOCK] = "a second check on which files can be opened",
	[LAYER_EBPF_NET] = "denies and reports traffic beyond the jail's loopback",
	[LAYER_EBPF_LSM] = "denies and reports mounts, bpf, user namespaces, modules and keyrings",
};

static json_t *failed_examination(const char *message)
{
	json_t *layers = json_object();
	/* Each of EZAF's errors gives its cause and then its fix. */
	const char *fix = strstr(message, ". ");

	for (enum layer i = 0; i < LAYER_COUNT; i++)
		map_put(layers, layer_names[i],
			i == LAYER_NAMESPACES
				? map_of("active", json_false(), "reason",
					 val_bytes(message,
						   fix ? (size_t)(fix - message) : strlen(message)),
					 "fix", fix ? val_str(fix + 2) : NULL)
				: map_of("active", json_false(), "reason",
					 val_str("no jail could be built")));
	return map_of("layers", layers);
}

static json_t *examine(struct options *options)
{
	__attribute__((cleanup(scratch_remove))) char *workspace = NULL;
	static const struct front_end silent;
	static struct session session;
	struct error err;

	if (scratch_make("doctor", &workspace, &err) < 0)
		return failed_examination(err.text);
	options_set(options, workspace, val_str(workspace));
	session = (struct session){ options, "exec", .unrecorded = true, .front_end = &silent };
	if (session_open(&session) == 0)
		session_request(&session, "shell.run", map_of("command", val_str("true")));

	struct result_message result =
		result_message_read(session_await(&session, &session.result));
	struct shell_value value = shell_value_read(result.value);
	session_end(&session, "done", NULL);
	if (!session_finish(&session))
		return failed_examination(session.failure.text);
	if (value.exit_code != 0)
		return failed_examination(value.hint
		                                  ?: result.reason ?: "the jail cannot run a shell");
	return map_of("layers", json_incref(opened_message_read(session.facts).layers), "limits",
		      json_incref(opened_message_read(session.facts).limits));
}

static void show_layers(struct screen *screen, json_t *layers)
{
	for (enum layer i = 0; i < LAYER_COUNT; i++) {
		struct layer_report layer =
			layer_report_read(json_object_get(layers, layer_names[i]));
		bool active = layer.active;
		autofree char *line =
			xasprintf("%-11s %-4s %s", layer_names[i], active ? "on" : "off",
				  active ? purposes[i] : layer.reason);

		screen_lines(screen,
			     active               ? STYLE_GREEN
			     : i <= LAYER_SECCOMP ? STYLE_RED
						  : STYLE_YELLOW,
			     "", line);
		screen_lines(screen, STYLE_PLAIN, "                 Fix: ", layer.fix ?: "");
	}
}

static void show_limits(struct screen *screen, json_t *limits)
{
	const struct {
		const char *key, *name, *unit;
		int64_t scale;
	} rows[] = {
		{ JAIL_KEY(memory), OPTION(memory), "MiB", MiB },
		{ JAIL_KEY(processes), OPTION(processes), "with threads", 1 },
		{ JAIL_KEY(cpu_seconds), OPTION(cpu_seconds), "s for each process", 1 },
		{ JAIL_KEY(tmp), OPTION(tmp), "MiB", MiB },
	};

	screen_lines(screen, STYLE_PLAIN, "", "\n");
	FOR_EACH(row, rows) {
		struct limit_report limit = limit_report_read(json_object_get(limits, row->key));
		autofree char *line = xasprintf(
			"%-11s %" PRId64 " %s, by %s%s", row->name, limit.limit / row->scale,
			row->unit, limit.by,
			streq(limit.by, "watchdog")
				? " (best effort; a delegated cgroup v2 memory controller makes it exact)"
				: "");

		screen_lines(screen, STYLE_PLAIN, "", line);
	}
}

static bool is_active(json_t *layers, const char *name)
{
	return layer_report_read(json_object_get(layers, name)).active;
}

static int doctor_main(struct options *options)
{
	/* It reports on a missing layer rather than stopping at it. */
	autojson json_t *required = json_incref(options->require);
	options_set(options, require, NULL);

	autojson json_t *report = examine(options);
	json_t *layers = opened_message_read(report).layers;
	bool fit = is_active(layers, layer_names[LAYER_NAMESPACES]) &&
		   is_active(layers, layer_names[LAYER_SECCOMP]);
	struct screen screen;

	FOR_ITEMS(name, required)
		fit &= is_active(layers, json_string_value(name));
	screen_init(&screen, STDOUT_FILENO);
	if (options->json) {
		json_print(report);
	} else {
		show_layers(&screen, layers);
		if (opened_message_read(report).limits)
			show_limits(&screen, opened_message_read(report).limits);
	}
	return fit ? EXIT_DONE : EXIT_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.operands = "",
	.group = GROUP_SET_UP,
	.summary = "Show which layers this host enforces, and how to get the rest",
	.details = "Exits 0 when namespaces, seccomp and any --require layer are in force.\n",
	.examples = "ezaf doctor --require landlock\n",
	.flags = FLAG_SETS(json_flags, connect_flags, jail_flags),
	.run = doctor_main,
};
