/* Every message of the protocol, and its fields. docs/protocol.md says what they mean. */
#pragma once

#include "proto/bounds.h"
#include "proto/schema.h"

enum message_type {
	MSG_BYE,
	MSG_STATUS,
	MSG_GRANTS,
	MSG_ADMIT,
	MSG_LEDGER,
	/* About a run. */
	MSG_OPEN,
	MSG_OPENED,
	MSG_FAILED,
	MSG_END,
	MSG_ENDED,
	MSG_START,
	MSG_GRANT,
	MSG_TURN,
	MSG_INTERRUPT,
	MSG_YIELD,
	MSG_COMPACTION,
	MSG_RECORD,
	MSG_DENIAL,
	MSG_INSPECT,
	/* About one effect of a run. */
	MSG_REQUEST,
	MSG_ASK,
	MSG_ANSWER,
	MSG_INPUT,
	MSG_CANCEL,
	MSG_CREDIT,
	MSG_OUTPUT,
	MSG_RESULT,
	MSG_COUNT,
};

/* Borrowed for the length of a callback. `run` and `id` are empty where they do not apply. */
struct message {
	enum message_type type;
	const char *run, *id;
	json_t *body;
};

const char *message_name(enum message_type type);
/* Takes `body` over; NULL is an empty one. */
json_t *message_encode(enum message_type type, const char *run, const char *id, json_t *body);
/* Points `message` into `value`. -ENOMSG is a type that this version does not have. */
int message_decode(json_t *value, bool strict, struct message *message, struct error *err);

/* The body of a result that is not `ok`. */
json_t *result_failure(const char *status, const char *format, ...) PRINTF(2);
/* Takes `value` over. */
json_t *result_ok(json_t *value);
