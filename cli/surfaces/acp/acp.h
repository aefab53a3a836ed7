/* One of an editor's sessions: see cli/remote/acp.h. */
#pragma once

#include "cli/config/options.h"
#include "cli/remote/acp.h"
#include "cli/session/session.h"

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

/* The user's message, from the blocks of a session/prompt. */
int acp_read_prompt(json_t *blocks, struct buf *text, struct error *err);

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
