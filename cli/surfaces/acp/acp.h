/*
 * The Agent Client Protocol, version 1. The editor is the user's side, so it is trusted as the user
 * is. A session owns its event loop, so each has a process of its own. The first process, in acp.c,
 * only passes messages between them and the editor.
 */
#pragma once

#include "cli/config/options.h"
#include "cli/session/session.h"
#include "common/jsonrpc.h"

#define ACP_NOT_FOUND (-32002)

/* What the editor is shown of one run. */
struct view {
	const char *id, *workspace;
	LIST_HEAD(, card) cards; /* the tool calls that are open */
	struct event *refresh;   /* NULL while a ledger is replayed */
};

struct acp_session {
	struct session session;
	struct view view;
	struct jsonrpc_reader reader;
	struct event *readable;

	json_t *prompt;  /* the id of the session/prompt that is under way */
	json_t *closing; /* that of a session/close */
	json_t *notes;   /* for the user, at the first prompt */
	bool cancelled;
	const char *stop; /* the stop reason, should the turn fail now */
	json_t *asked;    /* the id of our session/request_permission */
	uint64_t questions;
};

/* Serves the editor until it leaves. Returns the exit code. */
int acp_run(struct options *options);

/* To stdout. Each takes its last argument over. */
void acp_send(json_t *message);
void acp_answer(json_t *id, json_t *result);
void acp_refuse(json_t *id, int code, const char *text);
/* The user's message, from the blocks of a session/prompt. */
int acp_read_prompt(json_t *blocks, struct buf *text, struct error *err);

/* A descriptor from which one adapter can read the key, while `key` stays as it is. */
int key_copy(int key, struct error *err);

bool is_conversation(const struct ledger_view *recorded);
/* The result of session/list. */
json_t *sessions_list(json_t *params);

/* Serves a session on stdin and stdout, from the request that opens it. Returns the exit code. */
int acp_session_main(struct options *options, struct model *model,
		     const struct jsonrpc_message *opening);
void acp_session_cancel(struct acp_session *acp);

void view_start(struct view *view, struct event_base *base);
void view_say(struct view *view, const char *kind, json_t *text);
void view_output(struct view *view, const char *id, const char *stream, const char *text,
		 size_t len);
void view_record(struct view *view, const struct record *record);
/* Shows the history that is in a ledger. */
int view_replay(const struct view *live, const char *ledger, struct error *err);
/* The fields that announce a request as a tool call. */
json_t *view_tool_call(const struct view *view, const char *id, const char *effect, json_t *args);
/* An item of a tool call's content, which shows `text` as it is. */
json_t *view_verbatim(const char *text, size_t len);

/* The front end's `ask`. */
bool permission_ask(struct session *session, const struct question *question);
void permission_take_answer(struct acp_session *acp, const struct jsonrpc_message *response);
