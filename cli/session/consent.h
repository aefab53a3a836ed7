/* The user's say in a run: approvals, answers to the agent's questions, and releases. */
#pragma once

#include "cli/config/options.h"
#include "cli/term/terminal.h"
#include "proto/message.h"

struct session;

struct consent {
	struct terminal terminal;
	json_t *question; /* on the terminal now: a message's body, with its `run` and `id` */
	json_t *granted;  /* the subjects that are approved for this run */
	/* In place of the terminal; may be NULL. It sets `question`, or else replies itself. */
	void (*put)(void *context, json_t *question);
};

int consent_check_options(struct options *options, struct error *err);
void consent_on_ask(struct session *session, const struct message *message);
/* For the effects that the user serves. */
void consent_on_request(struct session *session, const struct message *message);
/*
 * Answers the open question as `line` would on the terminal; NULL is a no. False if it stays open.
 */
bool consent_answer(struct session *session, const char *line);
/* Whether `message` must wait for an open question. One that makes the question moot ends it. */
bool consent_holds(struct session *session, const struct message *message);
/* Takes any question off the terminal. */
void consent_drop(struct session *session);
