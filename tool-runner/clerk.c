#include "tool-runner/clerk.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/io.h"
#include "common/process.h"
#include "proto/checkout.h"

#define PART_MAX MiB
#define BACKLOG_HIGH (4 * MiB)
#define CATCH_UP_MS 5

struct clerk {
	struct broker *broker;
	const char *run;
	const struct clerk_ops *ops;
	void *context;
	int socket, bundle;
	struct event *reports, *pump;
	char *stage, *left_out;
	size_t sent;
};

/* A part at a time, since other runs share the channel. */
static void on_pump(evutil_socket_t fd, short what, void *context)
{
	struct clerk *clerk = context;

	if (channel_backlog(clerk->broker->router) > BACKLOG_HIGH) {
		timer_start(clerk->pump, CATCH_UP_MS);
		return;
	}

	autofree char *part = xmalloc(PART_MAX);
	ssize_t len = read(clerk->bundle, part, PART_MAX);
	if (len < 0 || (clerk->sent += (size_t)len) > RETURNED_MAX) {
		clerk->ops->failed(clerk->context, "the run's bundle is too large, or unreadable");
	} else if (len == 0) {
		clerk->ops->returned(clerk->context, clerk->left_out);
	} else {
		channel_send(clerk->broker->router, MSG_INSPECT, clerk->run, "",
			     map_of("path", val_str(RETURNED_PATH), "text",
				    val_bytes(part, (size_t)len)));
		timer_start(clerk->pump, 0);
	}
}

static void on_report(evutil_socket_t fd, short what, void *context)
{
	struct clerk *clerk = context;
	struct clerk_report report;
	struct error err;
	int r = receive_with_fds(fd, &report, sizeof report, &clerk->bundle, 1);

	if (r == -EAGAIN)
		return;
	report.text[sizeof report.text - 1] = '\0';
	if (r < 0 || report.failed) {
		error_set(&err, "the runner cannot %s: %.900s",
			  clerk->stage ? "return the run's changes" : "copy its checkout",
			  r < 0 ? "its clerk died" : report.text);
		clerk->ops->failed(clerk->context, err.text);
	} else if (!clerk->stage) {
		clerk->stage = xstrdup(report.text);
		clerk->ops->copied(clerk->context);
	} else {
		clerk->left_out = *report.text ? xstrdup(report.text) : NULL;
		event_del(clerk->reports);
		timer_start(clerk->pump, 0);
	}
}

int clerk_new(struct clerk **made, struct broker *broker, const char *run,
	      const struct clerk_ops *ops, void *context, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot copy the checkout: %m");

	autoclose int ours = ends[0], theirs = ends[1];
	if (set_nonblocking(ours) < 0 || send_with_fds(broker->copier, "", 1, &theirs, 1) < 0)
		return fail(err, -errno, "cannot reach the copier: %m");

	struct clerk *clerk = *made = xmalloc(sizeof *clerk);
	*clerk = (struct clerk){ broker, run, ops, context, steal_fd(ours), -1 };
	clerk->reports =
		event_new(broker->base, clerk->socket, EV_READ | EV_PERSIST, on_report, clerk);
	clerk->pump = evtimer_new(broker->base, on_pump, clerk);
	event_add(clerk->reports, NULL);
	return 0;
}

const char *clerk_stage(const struct clerk *clerk)
{
	return clerk ? clerk->stage : NULL;
}

/* If the clerk has died, its socket says so. */
void clerk_ask_for_bundle(struct clerk *clerk)
{
	send_with_fds(clerk->socket, "", 1, NULL, 0);
}

void clerk_free(struct clerk *clerk)
{
	if (!clerk)
		return;
	event_free(clerk->reports);
	event_free(clerk->pump);
	closep(&clerk->socket);
	closep(&clerk->bundle);
	free(clerk->stage);
	free(clerk->left_out);
	free(clerk);
}
