/* `ezaf exec`: one command in a jail. */
#include "cli/commands/command.h"
#include "cli/config/options.h"
#include "cli/session/foreground.h"
#include "cli/session/net.h"
#include "cli/session/summary.h"

/* A one-off command should not wait for a large workspace to be searched for changes. */
#define SURVEY_ENTRIES 2000

int exec_run(json_t *options, struct ledger_view *resumes, json_t *args)
{
	static struct foreground exec;
	struct session *session = &exec.session;
	int code = EXIT_OWN_FAILURE;

	*session =
		(struct session){ options, "exec", .survey = SURVEY_ENTRIES, .resumes = resumes };
	foreground_init(&exec, args ? json_boolean(get_bool(args, "pty"))
				    : json_object_get(options, "pty"));
	if (session_open(session) == 0)
		code = foreground_run(
			&exec, json_incref(args)
				       ?: foreground_args(&exec, get_ref(options, "operands"),
							  net_proxy_env(session)));
	session_end(session, code == 0 ? "done" : "failed", NULL);
	return report_end(session, false, code, EXIT_OWN_FAILURE);
}

int command_exec(json_t *options)
{
	if (!options_operand(options, 0)) {
		log_line("name the command to run, as in: ezaf exec -- make test");
		return EXIT_USAGE;
	}
	return exec_run(options, NULL, NULL);
}
