#include "tool-runner/checkout_client.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/io.h"
#include "common/process.h"
#include "proto/checkout.h"

#define PART_MAX MiB
#define BACKLOG_HIGH (4 * MiB)
#define CATCH_UP_MS 5

struct checkout_client {
	struct broker *broker;
	const char *run;
	const struct checkout_client_ops *ops;
	void *context;
	int socket, bundle;
	struct event *reports, *pump;
	char *stage, *left_out;
	size_t sent;
};

/* A part at a time, since other runs share the channel. */
static void on_pump(evutil_socket_t fd, short what, void *context)
{
	struct checkout_client *client = context;

	if (channel_backlog(client->broker->router) > BACKLOG_HIGH) {
		timer_start(client->pump, CATCH_UP_MS);
		return;
	}

	autofree char *part = xmalloc(PART_MAX);
	ssize_t len = read(client->bundle, part, PART_MAX);
	if (len < 0 || (client->sent += (size_t)len) > REMOTE_BUNDLE_MAX) {
		client->ops->failed(client->context,
				    "the run's bundle is too large, or unreadable");
	} else if (len == 0) {
		client->ops->bundle_sent(client->context, client->left_out);
	} else {
		channel_send(client->broker->router, MSG_INSPECT, client->run, "",
			     map_of("path", val_str(REMOTE_BUNDLE_PATH), "text",
				    val_bytes(part, (size_t)len)));
		timer_start(client->pump, 0);
	}
}

static void on_report(evutil_socket_t fd, short what, void *context)
{
	struct checkout_client *client = context;
	struct checkout_report report;
	struct error err;
	int r = receive_with_fds(fd, &report, sizeof report, &client->bundle, 1);

	if (r == -EAGAIN)
		return;
	report.text[sizeof report.text - 1] = '\0';
	if (r < 0 || report.failed) {
		error_set(&err, "the runner cannot %s: %.900s",
			  client->stage ? "return the run's changes" : "copy its checkout",
			  r < 0 ? "its checkout's worker died" : report.text);
		client->ops->failed(client->context, err.text);
	} else if (!client->stage) {
		client->stage = xstrdup(report.text);
		client->ops->copied(client->context);
	} else {
		client->left_out = *report.text ? xstrdup(report.text) : NULL;
		event_del(client->reports);
		timer_start(client->pump, 0);
	}
}

int checkout_client_new(struct checkout_client **made, struct broker *broker, const char *run,
			const struct checkout_client_ops *ops, void *context, struct error *err)
{
	struct checkout_request request = { 0 };
	int ends[2];

	snprintf(request.run, sizeof request.run, "%s", run);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot copy the checkout: %m");

	autoclose int ours = ends[0], theirs = ends[1];
	if (set_nonblocking(ours) < 0 ||
	    send_with_fds(broker->checkout_server, &request, sizeof request, &theirs, 1) < 0)
		return fail(err, -errno, "cannot reach the checkout server: %m");

	struct checkout_client *client = *made = xmalloc(sizeof *client);
	*client = (struct checkout_client){ broker, run, ops, context, steal_fd(ours), -1 };
	client->reports =
		event_new(broker->base, client->socket, EV_READ | EV_PERSIST, on_report, client);
	client->pump = evtimer_new(broker->base, on_pump, client);
	event_add(client->reports, NULL);
	return 0;
}

const char *checkout_client_stage(const struct checkout_client *client)
{
	return client ? client->stage : NULL;
}

/* If the worker has died, its socket says so. */
void checkout_client_ask_for_bundle(struct checkout_client *client)
{
	send_with_fds(client->socket, "", 1, NULL, 0);
}

void checkout_client_free(struct checkout_client *client)
{
	if (!client)
		return;
	event_free(client->reports);
	event_free(client->pump);
	closep(&client->socket);
	closep(&client->bundle);
	free(client->stage);
	free(client->left_out);
	free(client);
}
