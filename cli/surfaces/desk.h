/*
 * A confined child of `ezaf`, with the agent role, that lets other programs reach a run in their
 * own protocols: a vendor's HTTP API, MCP, a hook. Each connection is a caller, and each effect
 * that is requested for one is an errand. Whatever a caller sends is hostile.
 */
#pragma once

#include "cli/agent/peer.h"
#include "proto/duct.h"

struct caller;

struct protocol {
	const char *name;
	const char *origin; /* of its requests, in the ledger */
	size_t size;        /* of `caller->state`, which starts as zeroes */
	/*
	 * It keeps what it cannot use yet, up to a limit of its own. `len` is 0 once, at the end.
	 */
	void (*receive)(struct caller *caller, const char *data, size_t len);
	/* May be NULL. The caller's errands have been cancelled, and call back no more. */
	void (*close)(struct caller *caller);
	/* The bytes that it keeps for this caller. */
	size_t (*holds)(const struct caller *caller);
	/* May be NULL. Its last word to a caller that is dropped, since the desk is full. */
	void (*turn_away)(struct caller *caller);
};

/* Of what all its callers together make a desk hold. */
#define DESK_HELD_MAX (256 * MiB)

struct desk {
	struct agent_peer peer; /* first, so that one is the other */
	json_t *settings; /* from `ezaf`: the run's `workspace`, `policy` and `model`, and more */
	void (*opened)(struct desk *desk);
	LIST_HEAD(, caller) callers;
	LIST_HEAD(, errand) errands;
	LIST_HEAD(, use) uses; /* of a wrapped CLI's own tools, the latest first */
	uint64_t requests;
	bool finished;
};

struct caller {
	LIST_ENTRY(caller) link;
	struct desk *desk;
	const struct protocol *protocol;
	void *state;

	struct errand *line; /* the jail.listen that carries it; NULL for stdin and stdout */
	struct event *readable, *tending;
	struct buf outbox;
	bool heard_end, ending;
};

/* Each may be NULL. */
struct errand_ops {
	/* While the caller is slow to read, the producer is stalled. */
	void (*output)(void *context, const char *stream, const char *text, size_t len);
	/* The last call, after which the errand is gone. */
	void (*result)(void *context, json_t *result);
	/* For a request with `serve` or `observed`: it may go ahead with these arguments. */
	void (*serve)(void *context, json_t *args);
	/* In place of `output`, for one that carries a connection. */
	void (*message)(void *context, const struct message *message);
};

struct errand {
	LIST_ENTRY(errand) link;
	struct desk *desk;
	struct caller *caller; /* or NULL */
	const struct errand_ops *ops;
	void *context;
	char id[24];
	struct duct duct;
	struct buf input; /* that has no credit yet */
	bool input_ends, cancelled;
};

/* Returns when the router has gone. */
void desk_run(struct desk *desk);
/* Tells `ezaf` that the run is over: done, or failed for a reason. Only the first time counts. */
void desk_finish(struct desk *desk, const char *failure);

/*
 * Takes over `request`, the body of a `request` message: `effect`, `args`, and perhaps `call`.
 * With no `caller`, it outlasts every connection. A request beyond the limits gets an error.
 */
struct errand *errand_start(struct desk *desk, struct caller *caller, json_t *request,
			    const struct errand_ops *ops, void *context);
/* Fails while more than FILE_MAX is waiting to be taken. */
int errand_input(struct errand *errand, const char *data, size_t len, bool end, struct error *err);
/* Its result still comes. */
void errand_cancel(struct errand *errand);
/* The result of one that this side serves. Takes it over. */
void errand_answer(struct errand *errand, json_t *result);

/* Serves stdin and stdout. When that caller closes, the run is done. */
void caller_on_stdio(struct desk *desk, const struct protocol *protocol);
/* Serves each connection to `port` in the UI jail. */
void callers_on_port(struct desk *desk, uint16_t port, const struct protocol *protocol);
void caller_write(struct caller *caller, const void *data, size_t len);
/* Closes it from the loop, once what was written has gone. So it is safe in any callback. */
void caller_end(struct caller *caller);
bool desk_is_full(const struct desk *desk);
bool caller_is_slow(const struct caller *caller);
/* Returns the credit that was held back from a slow caller's errands. */
void errands_catch_up(struct caller *caller);
/* Cancels them, and lets them call back no more. */
void errands_abandon(struct caller *caller);
