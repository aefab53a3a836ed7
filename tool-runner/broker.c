#include "tool-runner/broker.h"

#include "common/confine.h"
#include "tool-runner/relay.h"

extern const struct sock_fprog broker_filter;

static int on_message(void *context, const struct message *message, struct error *err)
{
	struct broker *broker = context;
	struct jail *jail = relay_find(broker, message->run);

	/* With no jail, the run has failed, and the router has answered for its effects. */
	if (jail)
		relay_from_router(jail, message);
	else if (message->type == MSG_OPEN)
		relay_open(broker, message);
	return 0;
}

static void on_closed(void *context, const char *reason)
{
	struct broker *broker = context;

	if (reason)
		log_line("lost the router: %s", reason);
	event_base_loopbreak(broker->base);
}

/* Neither ever writes, so anything to read is its end. */
static void on_helper_gone(evutil_socket_t fd, short what, void *context)
{
	const struct broker *broker = context;

	die("the %s died", fd == broker->checkout_server ? "checkout server" : "spawner");
}

void broker_serve(struct broker *broker, json_t *given, const char *checkout)
{
	static const struct channel_ops ops = { on_message, on_closed };

	broker->router = uplink_open(broker->base, given, &broker->identity, &ops, broker,
				     map_of("checkout", val_str(checkout)));
	event_base_once(broker->base, broker->spawner, EV_READ, on_helper_gone, broker, NULL);
	if (broker->checkout_server >= 0)
		event_base_once(broker->base, broker->checkout_server, EV_READ, on_helper_gone,
				broker, NULL);
}

void broker_stop(struct broker *broker)
{
	while (!LIST_EMPTY(&broker->jails))
		relay_free(LIST_FIRST(&broker->jails));
	spawned_jail_deinit(&broker->early);
	closep(&broker->spawner);
}

int broker_confine(struct error *err)
{
	return confine_completely(&broker_filter, err);
}
