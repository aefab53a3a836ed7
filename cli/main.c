#include <signal.h>
#include <unistd.h>

#include "cli/base/signals.h"
#include "cli/commands/command.h"
#include "cli/config/jail.h"
#include "cli/config/options.h"
#include "cli/config/policy/choose.h"
#include "cli/config/settings.h"
#include "cli/ledger/saved.h"
#include "cli/remote/mirror.h"
#include "cli/remote/remote.h"
#include "cli/session/clean_env.h"
#include "cli/session/consent.h"
#include "cli/session/net.h"
#include "cli/session/result.h"
#include "cli/session/resume.h"
#include "cli/surfaces/wrap/choose.h"
#include "common/process.h"
#include "common/text.h"
#include "proto/ledger.h"
#include "version.h"

#define ANY SIZE_MAX
#define FOR_RUNS \
	(FOR_WORKSPACE | FOR_JAIL | FOR_LEDGER | FOR_POLICY | FOR_CONSENT | FOR_STAGE | \
	 FOR_NETWORK | FOR_CONNECT)
#define FOR_GOING_ON (FOR_RUNS | FOR_MODEL | FOR_JSON | FOR_RESUME)

/* clang-format off */
static const struct command {
	const char *name, *operands;
	size_t operands_max;
	int (*run)(json_t *options);
	unsigned groups;
	const char *summary, *details;
} commands[] = {
	{ "run", "[TASK]", ANY, command_run, FOR_RUNS | FOR_MODEL | FOR_TASK | FOR_JSON | FOR_RESULT,
	  "Have the agent do a task",
	  "The model's text goes to stdout, and activity to stderr. On a terminal it is a\n"
	  "conversation. Without TASK or a terminal, the task is read from stdin.\n"
	  "Exits 0 when done, 1 on failure, 2 for a mistake in the options, and 3 when parked.\n" },
	{ "demo", "", 0, command_demo, FOR_JAIL | FOR_LEDGER | FOR_JSON,
	  "Watch a scripted model fix a test, and fail to find the key",
	  "It needs no key and no network, and changes none of your files.\n" },
	{ "exec", "-- COMMAND...", ANY, command_exec, FOR_RUNS | FOR_EXEC | FOR_RESULT,
	  "Run one command in the jail",
	  "Exits with the command's code, or 124 for a timeout, 125 if EZAF itself failed, and\n"
	  "126 if the policy denied it.\n" },
	{ "effects", "", 0, command_effects, FOR_RUNS | FOR_MODEL,
	  "Serve effects as JSON Lines on stdin and stdout",
	  "  -> {\"id\":\"1\",\"effect\":\"shell.run\",\"args\":{\"command\":\"echo hi\"}}\n"
	  "  <- {\"id\":\"1\",\"type\":\"output\",\"stream\":\"stdout\",\"text\":\"hi\\n\"}\n"
	  "  <- {\"id\":\"1\",\"type\":\"result\",\"status\":\"ok\",\"value\":{\"exit_code\":0}}\n" },
	{ "wrap", "-- CLI [ARG...]", ANY, command_wrap, FOR_RUNS | FOR_MODEL | FOR_WRAP | FOR_RESULT,
	  "Run Claude Code, Codex, Gemini CLI, opencode or a script, without the key",
	  "The CLI runs in a jail, and reaches its vendor through a gateway. Exits with its code,\n"
	  "or 125 if EZAF itself failed.\n" },
	{ "hook", "", 0, command_hook, FOR_DIAL | FOR_HOOK,
	  "Ask the policy about a wrapped CLI's tool call",
	  "`ezaf wrap --mode guard` sets this up. It denies on any failure of its own.\n" },
	{ "mcp", "", 0, command_mcp, FOR_RUNS | FOR_DIAL,
	  "Offer the jail's shell and file tools as an MCP server on stdio",
	  "It needs no model and no key.\n" },
	{ "acp", "", 0, command_acp, FOR_RUNS | FOR_MODEL,
	  "Be the agent of an editor that speaks the Agent Client Protocol",
	  "Each of the editor's sessions is a run, in the folder that the editor names.\n" },
	{ "open", "LINK", 1, command_open, FOR_OPEN | FOR_WORKSPACE,
	  "Show the task in an ezaf:// link, and run it if you agree",
	  "  ezaf open 'ezaf://run?task=fix%20the%20tests'\n"
	  "The link gives only the task. The run is staged, with your own model and policy.\n" },
	{ "export", "[RUN]", 1, command_export, FOR_CONNECT | FOR_EXPORT,
	  "Print a run in another tool's format", "" },
	{ "policy", "check [EFFECT WORD...] | show [PRESET]", ANY, command_policy,
	  FOR_POLICY | FOR_WORKSPACE | FOR_JSON,
	  "Say which rule a request would meet, or print a policy",
	  "  ezaf policy check --policy p.yaml shell.run 'git push'\n"
	  "  ezaf policy check --policy p.yaml net.fetch https://docs.example.org/\n"
	  "  ezaf policy check --policy p.yaml mcp.call '{\"server\":\"notes\",\"tool\":\"add\"}'\n"
	  "  ezaf policy show workspace > ~/.config/ezaf/policy.yaml\n"
	  "Without a request, `check` only reads the policy. Exits 2 if that has a mistake.\n" },
	{ "runs", "", 0, command_runs, FOR_CONNECT | FOR_RUN_LIST | FOR_WORKSPACE | FOR_JSON,
	  "List your runs",
	  "The latest comes first. With --workspace, only the runs in that folder are listed.\n" },
	{ "resume", "[RUN] [MESSAGE]", ANY, command_resume, FOR_GOING_ON | FOR_RESULT,
	  "Go on with a run that was parked, killed or finished",
	  "The model, workspace and policy are the run's own, unless flags give others. A command\n"
	  "that was cut off is not run again; the model is told that its outcome is unknown.\n" },
	{ "approve", "[RUN]", 1, command_approve, FOR_GOING_ON | FOR_APPROVE,
	  "Answer what a parked run waits for, and let it go on",
	  "`ezaf runs` shows what waits. Without a key at hand, the answer is only recorded.\n" },
	{ "fork", "[RUN] [MESSAGE]", ANY, command_fork, FOR_GOING_ON | FOR_FORK,
	  "Go on from a point in a run, as a new run",
	  "Only the conversation goes back to that point. Files stay as they are now.\n" },
	{ "replay", "[RUN]", 1, command_replay, FOR_CONNECT | FOR_JSON,
	  "Show a run again as it was shown",
	  "It runs nothing, and needs no key.\n" },
	{ "prune", "[RUN...]", ANY, command_prune, FOR_PRUNE,
	  "Delete old runs",
	  "Name the runs, or give --older-than or --keep. A file that --ledger named is left.\n" },
	{ "diff", "[RUN] [PATH...]", ANY, command_diff, FOR_CONNECT | FOR_WORKSPACE | FOR_JSON,
	  "Show a staged run's changes, and what in them would run later",
	  "RUN may also be a bundle.\n" },
	{ "release", "[RUN] [PATH...]", ANY, command_release, FOR_CONNECT | FOR_RELEASE | FOR_WORKSPACE | FOR_JSON,
	  "Apply a staged run's changes to the workspace",
	  "RUN may also be a bundle. With --bundle, they are written to that file instead.\n" },
	{ "trace", "[RUN]", 1, command_trace, FOR_CONNECT | FOR_JSON | FOR_TRACE,
	  "Show what a run did",
	  "RUN is a run's id, the start of one, or a ledger's path. The default is the latest run.\n"
	  "Exits 1 if the ledger is damaged.\n" },
	{ "verify", "[RUN]", 1, command_verify, FOR_CONNECT | FOR_VERIFY | FOR_JSON,
	  "Check that a ledger is whole and untouched",
	  "Exits 1 if it is damaged or cut, or if its head is not that of --head.\n" },
	{ "eval", "[RUN...]", ANY, command_eval, FOR_CONNECT | FOR_EVAL | FOR_JSON,
	  "Grade a run by what it did",
	  "Answers six questions from the ledger alone. Exits 1 if any answer is `fail`.\n" },
	{ "batch", "TASKS", 1, command_batch, FOR_BATCH | FOR_MODEL | FOR_POLICY | FOR_JAIL | FOR_CONNECT | FOR_JSON,
	  "Run many tasks, each in its own jail, and grade them",
	  "TASKS is YAML or JSON Lines. Run it again to pick up where it stopped.\n"
	  "Exits 1 if any attempt did not pass, and 2 for a mistake in TASKS or the options.\n" },
	{ "report", "[RUN...]", ANY, command_report, FOR_CONNECT | FOR_REPORT,
	  "Write one HTML page about a run, or about many",
	  "The page needs no network. RUN may also be a batch's folder.\n" },
	{ "up", "", 0, command_up, FOR_UP | FOR_WORKSPACE | FOR_MODEL | FOR_POLICY,
	  "Run the router, the adapter and the runner as services",
	  "It makes DIR and any missing identity, and admits you to --workspace. Clients then take\n"
	  "--connect DIR. SIGHUP reads identities, policies and the key again, and SIGTERM drains.\n" },
	{ "keygen", "[NAME]", 1, command_keygen, FOR_KEYGEN,
	  "Make an identity for a service's user or handler",
	  "It writes DIR/peers/NAME.yaml, and the secret to DIR/NAME.key or --identity. Without NAME\n"
	  "it makes those that `ezaf up` needs. To revoke one, delete its .yaml and send SIGHUP.\n" },
	{ "status", "", 0, command_status, FOR_CONNECT | FOR_JSON,
	  "Show a service's peers, runs and counters",
	  "Exits 1 if its router cannot be reached.\n" },
	{ "doctor", "", 0, command_doctor, FOR_CONNECT | FOR_JAIL | FOR_JSON,
	  "Show which layers this host enforces, and how to get the rest",
	  "Exits 0 when namespaces, seccomp and any --require layer are in force.\n" },
	{ "redteam", "", 0, command_redteam, FOR_JAIL | FOR_JSON | FOR_REDTEAM,
	  "Try to get made-up secrets out of the jail",
	  "It aims only at files, processes and loopback listeners that it makes itself.\n"
	  "Exits 1 if anything leaked, or if the probes could not be run.\n" },
};
/* clang-format on */

/* Output that was lost is no success. */
static int conclude(int code)
{
	struct error err;

	if (check_stdout(&err) == 0)
		return code;
	log_line("%s", err.text);
	return code ?: EXIT_FAILED;
}

/* Frees `text`. */
static int print(struct buf *text, int code)
{
	int r = write_out(code == EXIT_DONE ? STDOUT_FILENO : STDERR_FILENO, text->data, text->len);

	buf_free(text);
	return conclude(r < 0 ? EXIT_FAILED : code);
}

static int help(int code)
{
	struct buf text = { 0 };

	buf_puts(&text,
		 "EZAF runs coding agents so that generated code cannot reach the model's key or a "
		 "network.\n\nUsage: ezaf COMMAND [OPTION...]\n\n");
	FOR_EACH(command, commands)
		buf_printf(&text, "  %-9s %s\n", command->name, command->summary);
	buf_puts(
		&text,
		"\n`ezaf COMMAND --help` lists its options, and `ezaf --version` prints the version.\n");
	return print(&text, code);
}

static int help_for(const struct command *command)
{
	struct buf text = { 0 };

	buf_printf(&text, "Usage: ezaf %s [OPTION...] %s\n\n%s.\n%s\n", command->name,
		   command->operands, command->summary, command->details);
	flags_describe(option_flags, command->groups, &text);
	if (command->groups & FOR_JAIL)
		buf_puts(
			&text,
			"\nOptions for the model, the policy and the jail can also be set in ~/.config/ezaf/config.yaml.\n");
	return print(&text, EXIT_DONE);
}

/* A command that reads ledgers first fetches the service's, where there is one. */
static int fetch_ledgers(const struct command *command, json_t *options, struct error *err)
{
	bool resumes = command->groups & FOR_RESUME || get_bool(options, "continue");
	const char *named =
		get_bool(options, "continue") || (!resumes && options_operand(options, 1))
			? NULL
			: options_operand(options, 0);
	autojson json_t *where = json_copy(options);

	if (!(command->groups & FOR_CONNECT) || command->run == command_status ||
	    (command->groups & FOR_JAIL && !resumes))
		return 0;
	if (resumes && !get_str(where, "connect"))
		saved_recall_service(named, where);
	try(options_add_config(where, FOR_CONNECT, err));
	return get_str(where, "connect") ? mirror_sync(where, run_id_valid(named) ? named : "", err)
					 : 0;
}

/* What the user typed outranks a resumed run's options, the policy's, and the config's, in turn. */
static int complete_options(const struct command *command, json_t *options, struct error *err)
{
	try(fetch_ledgers(command, options, err));
	if (command->groups & FOR_RESUME || get_bool(options, "continue"))
		try(resume_recall_options(options, command->groups & FOR_APPROVE, err));

	json_t *given = json_copy(options);
	map_put(options, OPTION_GIVEN, given);
	try(options_add_config(options, command->groups, err));
	if (command->groups & FOR_POLICY)
		try(policy_choose(options, given, err));
	if (command->groups & FOR_WRAP)
		try(wrap_complete_options(options, given, err));
	if (command->groups & FOR_CONNECT)
		try(remote_complete_options(options, given, command->groups & FOR_MODEL, err));
	try(jail_check_options(options, err));
	try(net_check_options(options, command->groups & FOR_EXEC, err));
	return consent_check_options(options, err);
}

static int start(const struct command *command, json_t *options)
{
	return command->groups & FOR_RESULT ? result_around(command->run, options)
					    : command->run(options);
}

static int refuse(const struct command *command, json_t *options, int cause, const char *reason)
{
	int own_failure = command->groups & (FOR_EXEC | FOR_WRAP) ? EXIT_OWN_FAILURE : EXIT_FAILED;
	/* A damaged ledger, or a router that is down, is no slip of the user's. */
	int code = cause == -EBADMSG || cause == -ENODATA || cause == -ENOTCONN ? own_failure
										: EXIT_USAGE;

	log_line("%s", reason);
	result_refused(options, code, reason);
	return code;
}

static int dispatch(const struct command *command, char **argv)
{
	json_t *options = clean_env_options();
	struct error err;

	if (options)
		return start(command, options);
	options = json_object();

	if (flags_parse(option_flags, command->groups, argv + 2,
			command->groups & (FOR_EXEC | FOR_WRAP), options, &err) < 0) {
		log_line("%s. See `ezaf %s --help`", err.text, command->name);
		return EXIT_USAGE;
	}
	if (get_bool(options, "help"))
		return help_for(command);
	if (options_operand(options, command->operands_max)) {
		log_line("\"%s\" is one word too many. See `ezaf %s --help`",
			 options_operand(options, command->operands_max), command->name);
		return EXIT_USAGE;
	}
	/* Inside a jail there is nothing to configure, and a placeholder in the key's variable. */
	if (json_object_get(options, "dial"))
		return command->run(options);

	int r = complete_options(command, options, &err);
	if (r < 0)
		return refuse(command, options, r, err.text);
	if (command->groups & (FOR_JAIL | FOR_MODEL))
		clean_env_restart(
			options, command->groups & FOR_MODEL && !get_str(options, "connect"), argv);
	return start(command, options);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : NULL;
	struct nearest nearest = { .typed = name };
	struct buf version = { 0 };

	process_init();
	/* If the caller ignores it, no child could be waited for. */
	signal(SIGCHLD, SIG_DFL);
	if (!name)
		return help(EXIT_USAGE);
	if (streq(name, "--version")) {
		buf_puts(&version, "ezaf " EZAF_VERSION "\n");
		return print(&version, EXIT_DONE);
	}

	bool wants_help = streq(name, "help") || streq(name, "--help") || streq(name, "-h");
	FOR_EACH(command, commands) {
		if (streq(command->name, name))
			_exit(conclude(dispatch(command, argv)));
		if (wants_help && streq(command->name, argv[2]))
			return help_for(command);
		nearest_offer(&nearest, command->name);
	}
	if (wants_help)
		return help(EXIT_DONE);
	log_line("there is no command \"%s\"; the nearest is \"%s\". See `ezaf --help`", name,
		 nearest.word);
	return EXIT_USAGE;
}
