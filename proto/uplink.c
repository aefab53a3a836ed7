#include "proto/uplink.h"

#include <unistd.h>

void identity_obtain(struct identity *identity, int fd)
{
	if (fd < 0)
		identity_generate(identity);
	else if (TEMP_FAILURE_RETRY(read(fd, identity, sizeof *identity)) != sizeof *identity)
		_exit(1); /* Whoever was to give it has failed, and says why. */
}

static void on_dismissed(evutil_socket_t fd, short what, void *channel)
{
	channel_send(channel, MSG_STATUS, "", "", map_of("draining", json_true()));
}

struct channel *uplink_open(struct event_base *base, json_t *given, struct identity *identity,
			    const struct channel_ops *ops, void *context, json_t *status)
{
	struct uplink_flags flags = uplink_flags_read(given);
	int pipe = (int)flags.identity_fd;
	autojson json_t *said = status ?: json_object();

	identity_obtain(identity, pipe);

	struct channel *channel =
		channel_new(base, (int)flags.router_fd, LINK_DIAL, identity, ops, context);
	if (pipe >= 0) {
		channel_send(channel, MSG_STATUS, "", "", steal(said));
		event_base_once(base, pipe, EV_READ, on_dismissed, channel, NULL);
	}
	return channel;
}
