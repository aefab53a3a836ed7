/*
 * The router stands between those who ask for effects and those who hold the authority to run
 * them. It checks who may say what (peer.c), keeps each run's life cycle (run.c), decides and
 * relays effects (route.c), and writes all of it down before it happens (journal.c).
 */
#pragma once

#include "proto/channel.h"
#include "proto/ledger.h"
#include "router/watch.h"

#define RUN_HANDLERS_MAX 8

enum role {
	ROLE_AGENT,
	ROLE_USER,
	ROLE_HANDLER,
	ROLE_COUNT,
};

struct router {
	struct event_base *base;
	struct identity identity;
	json_t *policy;
	int first_ledger; /* the file for the first run, or -1 */
	int ledger_dir;   /* where other runs' files are made, or -1 */
	LIST_HEAD(, peer) peers;
	LIST_HEAD(, run) runs;
};

struct peer {
	LIST_ENTRY(peer) link;
	struct router *router;
	struct channel *channel;
	json_t *grant; /* what its key is pinned to */
	const char *name;
	enum role role;
	size_t runs; /* that it owns or is the agent of */
};

struct run {
	LIST_ENTRY(run) link;
	struct router *router;
	char *id;
	enum {
		RUN_OPENING,
		RUN_LIVE,
		RUN_ENDING
	} state;
	json_t *asked;              /* the body of its `open` */
	json_t *facts;              /* what handlers said as it opened */
	json_t *ending;             /* the end record, as it is put together */
	struct peer *owner, *agent; /* NULL once gone */
	bool fold;                  /* the agent reads records, and output goes to the owner */
	struct binding {
		struct peer *handler; /* NULL once it has ended the run, failed or gone */
		bool opened;
	} bindings[RUN_HANDLERS_MAX];
	LIST_HEAD(, effect) effects;
	size_t open_effects, open_bytes;
	int64_t turn, started_ms;
	bool interrupted;
	struct event *deadline;

	int ledger; /* -1 before the header, and after a failed write */
	struct chain chain;
	struct watch watch;
	json_t *totals;
};
