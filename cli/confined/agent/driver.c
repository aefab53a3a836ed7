#include "cli/confined/agent/step.h"
#include "cli/confined/peer/peer.h"
#include "cli/confined/peer/roles.h"

/* One for the user's run, and one for each delegate. */
struct seat {
	LIST_ENTRY(seat) link;
	char *run;
	struct agent agent;
	json_t *early;  /* actions from before it was let in, or NULL since */
	bool recalling; /* what it wants now, it wanted before the run was resumed */
};

struct driver {
	struct agent_peer peer; /* first, so that one is the other */
	LIST_HEAD(, seat) seats;
};

static void send_actions(struct driver *driver, struct seat *seat, json_t *actions)
{
	FOR_ITEMS(action, actions) {
		autojson json_t *id = get_ref(action, "id");

		json_object_del(action, "id");
		channel_send(driver->peer.channel,
			     id                           ? MSG_REQUEST
			     : get_str(action, "outcome") ? MSG_YIELD
							  : MSG_COMPACTION,
			     seat->run, json_string_value(id) ?: "", json_incref(action));
	}
}

static void step(struct driver *driver, struct seat *seat, json_t *body)
{
	json_t *record = json_object_get(body, "record");
	autojson json_t *actions = json_array();

	seat->recalling = get_bool(body, "past") ||
			  (seat->recalling && !streq(get_str(record, "type"), "resume"));
	agent_step(&seat->agent, record, actions);
	if (!seat->recalling && json_array_extend(seat->early, actions) < 0)
		send_actions(driver, seat, actions);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct driver *driver = (struct driver *)peer;
	struct seat *seat = FIND(LIST, &driver->seats, run, message->run);

	if (message->type == MSG_RECORD && !seat) {
		seat = xcalloc(1, sizeof *seat);
		seat->run = xstrdup(message->run);
		seat->early = json_array();
		LIST_INSERT_HEAD(&driver->seats, seat, link);
	}
	if (message->type == MSG_RECORD) {
		step(driver, seat, message->body);
	} else if (seat && message->type == MSG_OPENED) {
		send_actions(driver, seat, seat->early);
		val_replace(&seat->early, NULL);
	} else if (seat && (message->type == MSG_ENDED || message->type == MSG_FAILED)) {
		LIST_REMOVE(seat, link);
		agent_deinit(&seat->agent);
		json_decref(seat->early);
		free(seat->run);
		free(seat);
	}
}

void driver_main(const struct agent_start *start)
{
	static struct driver driver = { .peer.on_message = on_message };

	agent_peer_run(&driver.peer, start);
}
