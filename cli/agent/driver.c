#include "cli/agent/driver.h"

#include "cli/agent/peer.h"
#include "cli/agent/step.h"

struct driver {
	struct agent_peer peer; /* first, so that one is the other */
	struct agent agent;
};

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct driver *driver = (struct driver *)peer;
	autojson json_t *actions = json_array();

	if (message->type == MSG_RECORD)
		agent_step(&driver->agent, json_object_get(message->body, "record"), actions);
	FOR_ITEMS(action, actions) {
		autojson json_t *id = get_ref(action, "id");

		json_object_del(action, "id");
		agent_peer_send(peer, id ? MSG_REQUEST : MSG_YIELD, json_string_value(id) ?: "",
				json_incref(action));
	}
}

static void driver_main(void)
{
	static struct driver driver = { .peer.on_message = on_message };

	agent_peer_run(&driver.peer);
}

const struct agent_program driver_program = { driver_main, .folds = true };
