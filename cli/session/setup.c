/* What happens between a run's opening and its agent's start. */
#include <inttypes.h>
#include <termios.h>
#include <unistd.h>

#include "cli/config/hosts.h"
#include "cli/session/net.h"
#include "cli/session/network.h"
#include "common/io.h"
#include "common/process.h"
#include "proto/relay.h"

#define MARGIN "  | "
#define RETRY_MS 100

static void note(struct network *network, const char *text)
{
	struct termios terminal;

	screen_break(&network->screen);
	log_line("%s", text);
	/* `exec` may have left the line's end to the command's own terminal. */
	if (tcgetattr(STDERR_FILENO, &terminal) == 0 && !(terminal.c_oflag & OPOST))
		write_all(STDERR_FILENO, "\r", 1);
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
	struct network *network = context;

	event_enable(network->readable, true);
}

static void on_control(evutil_socket_t fd, short what, void *context)
{
	struct network *network = context;
	struct control control;

	/* Nothing is printed over a question. */
	if (network->session->consent.open.id) {
		event_del(network->readable);
		timer_start(network->retry, RETRY_MS);
		return;
	}
	if (receive_with_fds(fd, &control, sizeof control, NULL, 0) < 0) {
		control = (struct control){ CONTROL_FAILED, .message.text = "the relay died" };
		event_clear(&network->readable);
	}
	control.message.text[sizeof control.message.text - 1] = '\0';
	if (control.kind == CONTROL_NOTE)
		note(network, control.message.text);
	else if (!network->answer)
		network->answer =
			control.kind == CONTROL_DONE ? json_true() : val_str(control.message.text);
}

static int tell(struct network *network, struct control *control, int fd, struct error *err)
{
	return send_with_fds(network->control, control, sizeof *control, &fd, fd >= 0) < 0
		       ? fail(err, -EPIPE, "the relay died")
		       : 0;
}

static int publish(struct network *network, struct error *err)
{
	for (size_t i = 0; i < network->port_count; i++) {
		struct published *port = &network->ports[i];

		try(tell(network, &(struct control){ CONTROL_PUBLISH, port->inside }, port->fd,
			 err));
		closep(&port->fd);
		log_line("port %u of the jail is at http://127.0.0.1:%u", port->inside,
			 port->outside);
	}
	return 0;
}

static json_t *rules_for_closed_proxy(void)
{
	return list_of(map_of("effect", list_of(val_str("net.connect")), "action", val_str("deny"),
			      "reason", val_str("the setup is over")));
}

/* The router ends the grants whatever the relay does. To wait for that one frees the port too. */
static int switch_proxy(struct network *network, bool open, struct error *err)
{
	struct session *session = network->session;
	autojson json_t *rules = open ? json_array() : rules_for_closed_proxy();

	if (open)
		try(hosts_to_rules(session->options->allow_host, rules, err));
	session_send(session, MSG_GRANT, "", map_of("rules", steal(rules)));
	network->proxy_open = open;
	try(tell(network, &(struct control){ open ? CONTROL_OPEN_PROXY : CONTROL_CLOSE_PROXY }, -1,
		 err));
	session_await(session, &network->answer);

	autojson json_t *answer = steal(network->answer);
	return json_is_true(answer)
		       ? 0
		       : fail(err, -EIO, "cannot %s the jail's proxy: %s", open ? "open" : "close",
			      json_string_value(answer) ?: "the run ended");
}

json_t *net_proxy_env(const struct session *session)
{
	static const char *const proxies[] = { "http_proxy", "https_proxy", "HTTP_PROXY",
					       "HTTPS_PROXY" };

	if (!session->network || !session->network->proxy_open)
		return NULL;

	/* In the jail nothing can be reached directly, whatever the user's own list says. */
	json_t *env = map_of("no_proxy", val_str(""), "NO_PROXY", val_str(""));
	FOR_EACH(name, proxies)
		map_put(env, *name, val_printf("http://127.0.0.1:%d", PROXY_PORT));
	return env;
}

bool net_show_setup(const struct session *session, const char *text, size_t len)
{
	struct network *network = session->network;

	if (!network || !network->setting_up)
		return false;
	screen_stream(&network->screen, STYLE_DIM, MARGIN, text, len);
	return true;
}

static int run_command(struct network *network, const char *command, struct error *err)
{
	struct session *session = network->session;

	log_line("setup: %s", command);
	session_request(session, "shell.run",
			map_of("command", val_str(command), "env", net_proxy_env(session)));

	network->setting_up = true;
	struct result_message result =
		result_message_read(session_await(session, &session->result));
	network->setting_up = false;

	struct shell_value value = shell_value_read(result.value);

	screen_break(&network->screen);
	if (!value.map || session->ending)
		return fail(err, -ECANCELED, "--setup did not finish: %s",
			    result.reason ?: "the run ended");
	if (value.exit_code != 0)
		return fail(err, -EIO,
			    "--setup failed with exit code %" PRId64
			    ", so nothing else was run%s%s",
			    value.exit_code, value.hint ? "; " : "", value.hint ?: "");
	return 0;
}

static int run_commands(struct network *network, struct error *err)
{
	FOR_ITEMS(command, network->session->options->setup)
		try(run_command(network, json_string_value(command), err));
	return 0;
}

int net_setup(struct session *session, struct error *err)
{
	struct network *network = session->network;

	if (!network)
		return 0;
	screen_init(&network->screen, STDERR_FILENO);
	network->readable = event_new(session->base, network->control, EV_READ | EV_PERSIST,
				      on_control, network);
	network->retry = evtimer_new(session->base, on_retry, network);
	event_add(network->readable, NULL);
	try(publish(network, err));
	if (!session->options->setup)
		return session->options->allow_host ? switch_proxy(network, true, err) : 0;
	try(switch_proxy(network, true, err));
	try(run_commands(network, err));
	return switch_proxy(network, false, err);
}
