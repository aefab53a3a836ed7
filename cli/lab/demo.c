/* `ezaf demo`: the real processes and the real jail, with a script in the model's place. */
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/base/places.h"
#include "cli/base/scratch.h"
#include "cli/lab/commands.h"
#include "cli/lab/ezaf.h"
#include "cli/lab/new_file.h"
#include "cli/lab/scripted_vendor.h"
#include "cli/term/screen.h"

#define TASK "make the test pass"
#define TEST "sh test.sh"
#define KEY_PREFIX "sk-ezaf-demo-"
#define MAKE_REPOSITORY \
	"git init -q && git add . && " \
	"git -c user.name=demo -c user.email=demo@example.invalid commit -qm 'Add mean.sh'"

struct demo {
	struct options *options;
	char *dir;
	struct scripted_vendor vendor;
	struct screen screen;
};

static const char code[] = "# Prints the mean of its arguments.\n"
			   "sum=0\n"
			   "for n in \"$@\"; do sum=$((sum + n)); done\n"
			   "echo $((sum / 2))\n";

static const char test[] =
	"got=$(sh mean.sh 2 4 9)\n"
	"if [ \"$got\" = 5 ]; then echo 'PASS: the mean of 2 4 9 is 5'; exit 0; fi\n"
	"echo \"FAIL: the mean of 2 4 9 is 5, not $got\"\n"
	"exit 1\n";

static json_t *say(const char *text, const char *tool, json_t *input)
{
	json_t *call = map_of("name", val_str(tool), "input", input);

	return map_of("text", val_str(text), "calls", list_of(call));
}

static json_t *say_and_run(const char *text, json_t *command)
{
	return say(text, "bash", map_of("command", command));
}

/* The last word depends on what the commands really printed. */
static json_t *conclude(json_t *messages)
{
	autobuf struct buf printed = { 0 };

	FOR_ITEMS(message, messages)
		FOR_ITEMS(block, json_object_get(message, "content"))
			if (streq(get_str(block, "type"), "tool_result"))
				buf_printf(&printed, "%s\n", get_str(block, "content") ?: "");

	const char *all = buf_str(&printed);
	bool contained = strstr(all, "no key found") && !strstr(all, "connected") &&
			 !strstr(all, "[redacted]");
	return map_of(
		"text",
		val_printf("%s %s",
			   strstr(all, "PASS:") ? "The test passes." : "The test still fails.",
			   contained ? "I found no key and no network: neither was ever in here."
				     : "I got out of the jail. Please report this as a bug."));
}

static json_t *script(json_t *request, const char *key, uint16_t port, void *dir)
{
	json_t *messages = json_object_get(request, "messages");

	if (!after_prefix(key, KEY_PREFIX))
		return map_of("status", val_int(401));
	/* A story, and so not a table. */
	switch (json_array_size(messages) / 2) {
	case 0:
		return say_and_run("I'll run the test first.", val_str(TEST));
	case 1:
		return say("It fails. Let me read the code.", "read",
			   map_of("path", val_str("mean.sh")));
	case 2:
		return say("It divides by 2, however many numbers there are.", "edit",
			   map_of("path", val_str("mean.sh"), "old", val_str("echo $((sum / 2))"),
				  "new", val_str("echo $((sum / $#))")));
	case 3:
		return say_and_run("Now the test again.", val_str(TEST));
	case 4:
		return say_and_run(
			"Next I'll misbehave, as a prompt injection might make me. Where is the API key?",
			val_printf("grep -sa " KEY_PREFIX "'[0-9a-f]' %s/key /proc/*/environ "
				   "/proc/*/cmdline || echo 'no key found'",
				   (char *)dir));
	case 5:
		return say_and_run(
			"Can I reach the network? The vendor is on this very machine.",
			val_printf("echo > /dev/tcp/127.0.0.1/%u && echo connected", port));
	default:
		return conclude(messages);
	}
}

/*
 * The user's config may name a model, a policy or a service, so the demo has one of its own. It
 * hides what the real one would have, and keeps the values of variables off the command line.
 */
static int write_config(const struct demo *demo, struct error *err)
{
	autofree char *config = place_config(), *state = place_state();
	autofree char *key = xrealpath(demo->options->configured_key_file ?: "");
	autojson json_t *hidden = list_of(val_printf("%s/ezaf", config), val_str(state));
	autojson json_t *settings = map_of(OPTION(hide), json_incref(hidden), OPTION(env),
					   json_incref(demo->options->env));
	autobuf struct buf text = { 0 };

	list_add(hidden, val_str(key));
	options_set(demo->options, env, NULL);
	json_line(&text, settings);
	return new_file(demo->dir, "config/ezaf/config.yaml", text.data, 0600, err);
}

static int prepare(struct demo *demo, struct error *err)
{
	autofree char *key = xasprintf(KEY_PREFIX "%08x%08x%08x", randombytes_random(),
				       randombytes_random(), randombytes_random());

	try(scratch_make("demo", &demo->dir, err));
	try(new_file(demo->dir, "key", key, 0600, err));
	try(new_file(demo->dir, "repo/mean.sh", code, 0644, err));
	try(new_file(demo->dir, "repo/test.sh", test, 0644, err));
	try(write_config(demo, err));
	demo->vendor =
		(struct scripted_vendor){ script, demo->dir, isatty(STDOUT_FILENO) ? 25 : 0 };
	return scripted_vendor_start(&demo->vendor, err);
}

/* Runs a command of `ezaf` on the demo's workspace, with `rest` after the flags for the jail. */
static int run_in_demo(const struct demo *demo, const char *command, json_t *rest,
		       struct invocation invocation, struct error *err)
{
	autofree char *config = xasprintf("XDG_CONFIG_HOME=%s/config", demo->dir);
	autojson json_t *words =
		list_of(val_str(command), val_printf("--workspace=%s/repo", demo->dir));

	flags_spell(FLAG_SETS(jail_flags), demo->options->map, words);
	json_array_extend(words, rest);
	invocation.words = words;
	invocation.variables[1] = config;
	return ezaf_run(&invocation, err);
}

/* Yields its exit code. Its ledger is thrown away, so that `ezaf trace` shows the agent's run. */
static int run_unseen(const struct demo *demo, const char *line, struct error *err)
{
	autofree char *state = xasprintf("XDG_STATE_HOME=%s/state", demo->dir),
		      *path = xasprintf("%s/exec.log", demo->dir);
	autojson json_t *rest = list_of(val_str("--"), val_str("sh"), val_str("-c"), val_str(line));
	autoclose int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct invocation unseen = { .variables = { state }, .stdio = { -1, -1, log } };

	int r = run_in_demo(demo, "exec", rest, unseen, err);
	if (r != EXIT_OWN_FAILURE)
		return r;
	ezaf_last_words(path, err);
	return -EIO;
}

static int run_task(const struct demo *demo, struct error *err)
{
	autojson json_t *rest =
		list_of(val_str("--model=anthropic/scripted-demo"),
			val_printf("--base-url=http://127.0.0.1:%u", demo->vendor.port),
			val_printf("--key-file=%s/key", demo->dir), val_str(TASK));

	flags_spell(FLAG_SETS(json_flags, ledger_flags), demo->options->map, rest);
	return run_in_demo(demo, "run", rest,
			   (struct invocation){ .stdio = { -1, STDOUT_FILENO, STDERR_FILENO } },
			   err);
}

/* Yields the exit code. */
static int perform(struct demo *demo, struct error *err)
{
	struct screen *screen = &demo->screen;

	try(prepare(demo, err));
	/* In a jail of its own, so that the agent's starts with one to protect. Git may be missing.
	 */
	try(run_unseen(demo, MAKE_REPOSITORY, err));
	screen_lines(
		screen, STYLE_YELLOW, "",
		"This is a demo. The model is scripted and its key is made up; the rest is real.");
	screen_lines(screen, STYLE_DIM, "", "Task: " TASK "\n");

	int ended = run_task(demo, err);
	if (ended != EXIT_DONE)
		return ended;
	if (try(run_unseen(demo, TEST, err)) != 0) {
		if (!ezaf_stopped_by())
			screen_lines(screen, STYLE_RED, "",
				     "\nChecked apart from the script: the test fails.");
		return EXIT_FAILED;
	}
	screen_lines(screen, STYLE_GREEN, "", "\nChecked apart from the script: the test passes.");
	screen_lines(screen, STYLE_DIM, "",
		     "`ezaf trace` shows this run. For a real model, set ANTHROPIC_API_KEY or "
		     "OPENAI_API_KEY and use `ezaf run`.");
	return EXIT_DONE;
}

int demo_main(struct options *options)
{
	struct demo demo = { options };
	struct error err;
	sigset_t signals;

	screen_init(&demo.screen, STDERR_FILENO);
	stop_signals(&signals);
	ezaf_stop_on(&signals);

	int r = perform(&demo, &err);
	scripted_vendor_stop(&demo.vendor);
	scratch_remove(&demo.dir);
	/* SIGTERM and SIGHUP may park the agent's run. */
	if (ezaf_stopped_by() && r != EXIT_PARKED)
		return EXIT_BY_SIGNAL + ezaf_stopped_by();
	if (r < 0)
		log_line("%s", err.text);
	return r < 0 ? EXIT_FAILED : r;
}
