/* `ezaf exec`: one command in a jail, with its bytes passed through unchanged both ways. */
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/net/net.h"
#include "cli/options.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "common/path.h"
#include "common/process.h"

/* A one-off command should not wait for a large workspace to be searched for changes. */
#define SURVEY_ENTRIES 2000

struct exec {
	struct session session;
	struct event *readable;
	struct flow input;
	bool pty, attending, raw, input_ended, reader_gone;
	struct termios cooked;
	json_t *notes; /* records, kept until the terminal is back to normal */
};

static void listen_if_able(struct exec *exec)
{
	event_enable(exec->readable,
		     exec->attending && !exec->input_ended && flow_room(&exec->input) > 0);
}

static void send_input(struct exec *exec, json_t *body)
{
	struct error unused;

	flow_spend(&exec->input, json_string_length(json_object_get(body, "text")), &unused);
	session_send(&exec->session, MSG_INPUT, SESSION_EFFECT, body);
	listen_if_able(exec);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	static char data[CHUNK_MAX];
	struct exec *exec = context;
	ssize_t n = read(fd, data, flow_room(&exec->input));

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	exec->input_ended = n <= 0;
	send_input(exec,
		   n > 0 ? map_of("text", val_bytes(data, (size_t)n)) : map_of("eof", json_true()));
}

static void on_credit(void *context, size_t bytes)
{
	struct exec *exec = context;

	flow_credit(&exec->input, bytes);
	listen_if_able(exec);
}

static void on_output(void *context, const char *id, const char *stream, const char *text,
		      size_t len)
{
	struct exec *exec = context;
	int fd = streq(stream, "stderr") ? STDERR_FILENO : STDOUT_FILENO;

	if (write_out(fd, text, len) < 0 && !steal_as(exec->reader_gone, true)) {
		if (errno != EPIPE)
			error_set(&exec->session.failure, "cannot write the command's output: %m");
		session_send(&exec->session, MSG_CANCEL, id, NULL);
	}
}

static void on_record(void *context, json_t *record)
{
	struct exec *exec = context;

	if (exec->raw)
		list_add(exec->notes, json_incref(record));
	else
		report_record(NULL, record);
}

static json_t *window_size(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0)
		return json_object();
	return map_of("rows", val_int(size.ws_row), "cols", val_int(size.ws_col));
}

static bool on_signal(void *context, int signal)
{
	struct exec *exec = context;

	if (signal == SIGWINCH && exec->pty && exec->readable && flow_room(&exec->input) > 0)
		send_input(exec, window_size());
	return false;
}

/* Takes the terminal for the command, or gives it back. */
static void attend(struct exec *exec, bool attending)
{
	struct termios raw;

	exec->attending = attending;
	listen_if_able(exec);
	if (steal_as(exec->raw, false))
		tcsetattr(STDIN_FILENO, TCSANOW, &exec->cooked);
	if (attending && exec->pty && !exec->input_ended &&
	    tcgetattr(STDIN_FILENO, &exec->cooked) == 0) {
		raw = exec->cooked;
		cfmakeraw(&raw);
		exec->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
	}
}

static void on_asking(void *context, bool asking)
{
	struct exec *exec = context;

	attend(exec, !asking && exec->readable);
}

static json_t *args_of(struct exec *exec, json_t *options)
{
	autofree char *here = getcwd(NULL, 0);
	json_t *env = net_proxy_env(&exec->session);
	json_t *args =
		map_of("argv", get_ref(options, "operands"), "stdin",
		       json_boolean(!exec->input_ended), "timeout_ms", get_ref(options, "timeout"));

	if (here && !streq(here, exec->session.workspace) &&
	    path_within(here, exec->session.workspace))
		map_put(args, "cwd", val_str(here));
	if (exec->pty) {
		map_put(args, "pty", json_true());
		env = env ?: json_object();
		map_put(env, "TERM", val_str(getenv("TERM")));
		json_object_update_new(args, window_size());
	}
	map_put(args, "env", env);
	return args;
}

/* Takes `args` over. */
static json_t *run_command(struct exec *exec, json_t *args)
{
	struct session *session = &exec->session;

	session_request(session, "shell.run", args);
	exec->readable =
		event_new(session->base, STDIN_FILENO, EV_READ | EV_PERSIST, on_readable, exec);
	attend(exec, true);
	session_await(session, &session->result);
	attend(exec, false);
	event_clear(&exec->readable);
	FOR_ITEMS(record, exec->notes)
		report_record(NULL, record);
	return session->result;
}

static int exit_code_of(const struct exec *exec, json_t *result)
{
	const char *status = get_str(result, "status");
	json_t *value = json_object_get(result, "value");

	if (exec->reader_gone)
		return EXIT_BY_SIGNAL + SIGPIPE;
	if (get_str(value, "hint"))
		log_line("%s", get_str(value, "hint"));
	if (streq(status, "ok"))
		return (int)(get_int(value, "exit_code", EXIT_OWN_FAILURE) & 0xff);
	/* Otherwise the end of the run says why. */
	if (status && !streq(status, "cancelled") && !streq(status, "unknown"))
		log_line("%s", get_str(result, "reason"));
	return streq(status, "timeout")  ? EXIT_TIMEOUT
	       : streq(status, "denied") ? EXIT_DENIED
					 : EXIT_OWN_FAILURE;
}

int exec_run(json_t *options, struct history *resumes, json_t *args)
{
	static const struct session_ops ops = { on_output, on_record, on_credit, on_signal,
						on_asking };
	static struct exec exec;
	bool on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
	/* There, to touch the terminal would stop us, though the command may never read. */
	bool in_background = tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp();
	int code = EXIT_OWN_FAILURE;

	exec = (struct exec){
		.session = { options, "exec", .survey = SURVEY_ENTRIES, .ops = &ops,
			     .context = &exec, .resumes = resumes },
		.pty = json_object_get(options, "pty") ? get_bool(options, "pty")
						       : on_terminal && !in_background,
		.input_ended = in_background,
		.notes = json_array(),
	};
	if (args)
		exec.pty = get_bool(args, "pty");
	if (session_open(&exec.session) == 0)
		code = exit_code_of(
			&exec, run_command(&exec, json_incref(args) ?: args_of(&exec, options)));
	session_end(&exec.session, code == 0 ? "done" : "failed", NULL);
	return report_end(&exec.session, false, code, EXIT_OWN_FAILURE);
}

int command_exec(json_t *options)
{
	if (!options_operand(options, 0)) {
		log_line("name the command to run, as in: ezaf exec -- make test");
		return EXIT_USAGE;
	}
	return exec_run(options, NULL, NULL);
}
