/* `ezaf mcp`: the user's half. The client's lines are read by a confined child, in server.c. */
#include "cli/base/signals.h"
#include "cli/commands/command.h"
#include "cli/confined/protocols.h"
#include "cli/session/summary.h"

static void serve_stdio(struct protocol_server *protocol_server)
{
	connection_on_stdio(protocol_server, &mcp_protocol);
}

static void protocol_server_main(void *context)
{
	static struct protocol_server protocol_server = { .opened = serve_stdio };
	const struct session *session = context;

	protocol_server.settings =
		map_of("workspace", val_str(session->workspace), "policy",
		       json_incref(session->policy), "staged", json_boolean(session->staged));
	protocol_server_run(&protocol_server);
}

/* A signal is how many clients say that they have finished. */
static bool on_signal(void *context, int signal)
{
	struct session *session = context;

	if (!signal_stops(signal) || !session->facts || session->ending)
		return false;
	session_end(session, "done", NULL);
	return true;
}

int command_mcp(json_t *options)
{
	static const struct agent_program program = { protocol_server_main, .has_stdio = true };
	static const struct session_ops ops = { .record = report_record, .signal = on_signal };
	static struct session session;

	if (json_object_get(options, "dial"))
		return dial_and_pass(get_int(options, "dial", 0));
	if (streq(get_str(options, "on-ask"), "park")) {
		log_line(
			"a client's call cannot be resumed, so it cannot be parked. Use --on-ask deny");
		return EXIT_USAGE;
	}
	session = (struct session){ options,
				    "mcp",
				    .agent = &program,
				    .ops = &ops,
				    .context = &session,
				    .agent_context = &session };

	if (session_open(&session) == 0 && session_await(&session, &session.yield)) {
		const char *failure = get_str(session.yield, "reason");

		if (failure)
			error_set(&session.failure, "%s", failure);
		session_end(&session, failure ? "failed" : "done", failure);
	}
	return report_end(&session, true, EXIT_DONE, EXIT_FAILED);
}
