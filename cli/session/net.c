/* What is settled before a run's processes start. */
#include "cli/session/net.h"

#include <sys/socket.h>

#include "cli/config/hosts.h"
#include "cli/config/model.h"
#include "cli/session/network.h"
#include "proto/socket_bridge.h"
#include "proto/url.h"

static int read_ports(struct options *options, struct network *network, struct error *err)
{
	FOR_ITEMS(word, options->publish) {
		if (network->port_count == PUBLISHED_MAX)
			return fail(err, -E2BIG, "--publish takes up to %d ports", PUBLISHED_MAX);

		struct published *port = &network->ports[network->port_count++];
		try(ports_parse(json_string_value(word), &port->outside, &port->inside, err));
		for (struct published *earlier = network->ports; earlier < port; earlier++)
			if (earlier->outside == port->outside)
				return fail(err, -EINVAL, "--publish names your port %u twice",
					    port->outside);
	}
	return 0;
}

int net_check_options(struct options *options, bool one_command, struct error *err)
{
	json_t *hosts = options->allow_host;
	json_t *setup = options->setup;
	const char *proxy = options->net_proxy;
	autojson json_t *rules = json_array();
	struct url url;

	try(hosts_to_rules(hosts, rules, err));
	if (json_array_size(hosts) > 0 && json_array_size(setup) == 0 && !one_command)
		return fail(err, -EINVAL,
			    "--allow-host holds only while --setup COMMAND runs, so give that too. "
			    "What the agent may fetch is for the policy to say");
	FOR_ITEMS(command, setup)
		if (json_string_length(command) == 0)
			return fail(err, -EINVAL, "--setup needs a command");
	if (proxy && (url_split(proxy, &url, err) < 0 || url.tls))
		return fail(err, -EINVAL,
			    "--net-proxy takes http://HOST:PORT, with no user or password");
	return read_ports(options, &(struct network){ 0 }, err);
}

static int bind_ports(struct network *network, struct error *err)
{
	for (struct published *port = network->ports; port < network->ports + network->port_count;
	     port++) {
		port->fd = listen_on_loopback(port->outside);
		if (port->fd < 0)
			return fail(err, port->fd,
				    "cannot listen on 127.0.0.1:%u: %m. Choose another port with "
				    "--publish HOSTPORT:PORT",
				    port->outside);
	}
	return 0;
}

int net_prepare(struct session *session, struct error *err)
{
	static const struct agent_program relay = { "relay" };
	struct options *options = session->options;
	int ends[2];

	if (session->launch.fetcher_flags)
		try(fetcher_add_flags(options, session->launch.fetcher_flags, err));
	if (!options->setup && !options->allow_host && !options->publish)
		return 0;

	autofree struct network *network = xcalloc(1, sizeof *network);
	try(read_ports(options, network, err));
	try(bind_ports(network, err));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot make a socket pair: %m");
	network->session = session;
	network->control = ends[0];
	session->launch.relay = (struct child){ &relay, .control = ends[1] };
	session->network = steal(network);
	return 0;
}
