/* The role `agent`: feeds each run's records to its agent, and sends what that wants done. */
#include "cli/confined/agent/step.h"
#include "cli/confined/peer/roles.h"

/* The user's run, or a delegate's. */
struct agent_run {
	LIST_ENTRY(agent_run) link;
	char *id;
	struct agent agent;
	json_t *queued; /* its actions until the run has opened, and NULL from then on */
	bool replaying; /* what it wants now, it wanted before the run was resumed */
};

struct driver {
	struct agent_peer peer; /* first, so that one is the other */
	LIST_HEAD(, agent_run) runs;
};

static void send_actions(struct driver *driver, struct agent_run *run, json_t *actions)
{
	FOR_ITEMS(body, actions) {
		struct agent_action action = agent_action_read(body);
		autojson json_t *id = json_incref(action.id.value);
		enum message_type type = id               ? MSG_REQUEST
					 : action.outcome ? MSG_YIELD
							  : MSG_COMPACTION;

		json_object_del(body, "id");
		channel_send(driver->peer.channel, type, run->id, action.id.data,
			     json_incref(body));
	}
}

static void on_record(struct driver *driver, struct agent_run *run,
		      const struct record_message *message)
{
	autojson json_t *actions = json_array();

	run->replaying = message->past ||
			 (run->replaying && record_read(message->record).type != RECORD_RESUME);
	agent_step(&run->agent, message->record, actions);
	if (run->replaying)
		return;
	if (run->queued)
		json_array_extend(run->queued, actions);
	else
		send_actions(driver, run, actions);
}

static void on_message(struct agent_peer *peer, const struct message *message)
{
	struct driver *driver = (struct driver *)peer;
	struct agent_run *run = FIND(LIST, &driver->runs, id, message->run);

	if (message->type == MSG_RECORD && !run) {
		run = xcalloc(1, sizeof *run);
		run->id = xstrdup(message->run);
		run->queued = json_array();
		LIST_INSERT_HEAD(&driver->runs, run, link);
	}
	if (message->type == MSG_RECORD) {
		on_record(driver, run, &message->record);
	} else if (run && message->type == MSG_OPENED) {
		send_actions(driver, run, run->queued);
		val_replace(&run->queued, NULL);
	} else if (run && (message->type == MSG_ENDED || message->type == MSG_FAILED)) {
		LIST_REMOVE(run, link);
		agent_deinit(&run->agent);
		json_decref(run->queued);
		free(run->id);
		free(run);
	}
}

void driver_main(const struct agent_start *start)
{
	static struct driver driver = { .peer.on_message = on_message };

	agent_peer_run(&driver.peer, start);
}
