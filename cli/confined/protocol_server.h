/*
 * A confined child of `ezaf`, with the agent role, that lets other programs reach a run in their
 * own protocols: a vendor's HTTP API, MCP, a hook. Each connection is a client, and each effect
 * that is requested for one is a pending effect. Whatever a client sends is hostile.
 */
#pragma once

#include "cli/confined/peer.h"
#include "proto/effect_stream.h"

struct connection;

struct protocol {
	const char *name;
	const char *origin; /* of its requests, in the ledger */
	size_t size;        /* of `connection->state`, which starts as zeroes */
	/*
	 * It keeps what it cannot use yet, up to a limit of its own. `len` is 0 once, at the end.
	 */
	void (*receive)(struct connection *connection, const char *data, size_t len);
	/* May be NULL. The client's pending effects have been cancelled, and call back no more. */
	void (*close)(struct connection *connection);
	/* The bytes that it keeps for this client. */
	size_t (*holds)(const struct connection *connection);
	/* May be NULL. Its last word to a client that is dropped, since the protocol server is
	 * full. */
	void (*turn_away)(struct connection *connection);
};

/* Of what all its clients together make a protocol server hold. */
#define SERVER_HELD_MAX (256 * MiB)

struct protocol_server {
	struct agent_peer peer; /* first, so that one is the other */
	json_t *settings; /* from `ezaf`: the run's `workspace`, `policy` and `model`, and more */
	void (*opened)(struct protocol_server *protocol_server);
	LIST_HEAD(, connection) connections;
	LIST_HEAD(, pending_effect) pending;
	LIST_HEAD(, use) uses; /* of a wrapped CLI's own tools, the latest first */
	uint64_t requests;
	bool finished;
};

struct connection {
	LIST_ENTRY(connection) link;
	struct protocol_server *protocol_server;
	const struct protocol *protocol;
	void *state;

	struct pending_effect
		*line; /* the jail.listen that carries it; NULL for stdin and stdout */
	struct event *readable, *tending;
	struct buf outbox;
	bool heard_end, ending;
};

/* Each may be NULL. */
struct pending_effect_ops {
	/* While the client is slow to read, the producer is stalled. */
	void (*output)(void *context, const char *stream, const char *text, size_t len);
	/* The last call, after which the pending effect is gone. */
	void (*result)(void *context, json_t *result);
	/* For a request with `serve` or `observed`: it may go ahead with these arguments. */
	void (*serve)(void *context, json_t *args);
	/* In place of `output`, for one that carries a connection. */
	void (*message)(void *context, const struct message *message);
};

struct pending_effect {
	LIST_ENTRY(pending_effect) link;
	struct protocol_server *protocol_server;
	struct connection *connection; /* or NULL */
	const struct pending_effect_ops *ops;
	void *context;
	char id[24];
	struct effect_stream stream;
	struct buf input; /* that has no credit yet */
	bool input_ends, cancelled;
};

/* Returns when the router has gone. */
void protocol_server_run(struct protocol_server *protocol_server, const struct agent_start *start);
/* Tells `ezaf` that the run is over: done, or failed for a reason. Only the first time counts. */
void protocol_server_finish(struct protocol_server *protocol_server, const char *failure);

/*
 * Takes over `request`, the body of a `request` message: `effect`, `args`, and perhaps `call`.
 * With no `connection`, it outlasts every connection. A request beyond the limits gets an error.
 */
struct pending_effect *pending_effect_start(struct protocol_server *protocol_server,
					    struct connection *connection, json_t *request,
					    const struct pending_effect_ops *ops, void *context);
/* Fails while more than FILE_MAX is waiting to be taken. */
int pending_effect_input(struct pending_effect *pending, const char *data, size_t len, bool end,
			 struct error *err);
/* Its result still comes. */
void pending_effect_cancel(struct pending_effect *pending);
/* The result of one that this side serves. Takes it over. */
void pending_effect_answer(struct pending_effect *pending, json_t *result);

/* Serves stdin and stdout. When that client closes, the run is done. */
void connection_on_stdio(struct protocol_server *protocol_server, const struct protocol *protocol);
/* Serves each connection to `port` in the UI jail. */
void connections_on_port(struct protocol_server *protocol_server, uint16_t port,
			 const struct protocol *protocol);
void connection_write(struct connection *connection, const void *data, size_t len);
/* Closes it from the loop, once what was written has gone. So it is safe in any callback. */
void connection_end(struct connection *connection);
bool protocol_server_is_full(const struct protocol_server *protocol_server);
bool connection_is_slow(const struct connection *connection);
/* Returns the credit that was held back from a slow client's pending effects. */
void pending_effects_catch_up(struct connection *connection);
/* Cancels them, and lets them call back no more. */
void pending_effects_abandon(struct connection *connection);
