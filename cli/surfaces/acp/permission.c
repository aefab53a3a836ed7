/* Approvals, and the agent's questions, as session/request_permission. */
#include <inttypes.h>

#include "cli/session/workspace/workspace.h"
#include "cli/surfaces/acp/acp.h"
#include "cli/term/describe.h"

/* Each id is what the user would type on a terminal. */
static const struct verdict {
	const char *id, *name, *kind;
} verdicts[] = {
	{ "yes", "Allow once", "allow_once" },
	{ "run", "Allow for this session", "allow_always" },
	{ "project", "Allow for this project", "allow_always" },
	{ "no", "Deny", "reject_once" },
};

static json_t *option(json_t *id, const char *name, const char *kind)
{
	return map_of("optionId", id, "name", val_str(name), "kind", val_str(kind));
}

static json_t *options_for(json_t *question)
{
	json_t *options = json_array();

	if (json_object_get(question, "hash")) {
		FOR_EACH(verdict, verdicts)
			list_add(options,
				 option(val_str(verdict->id), verdict->name, verdict->kind));
		return options;
	}
	FOR_ITEMS(choice, json_object_get(json_object_get(question, "args"), "choices"))
		list_add(options, option(val_printf("choice-%zu", choice_at + 1),
					 json_string_value(choice), "allow_once"));
	list_add(options, option(val_str("no"), "None of these", "reject_once"));
	return options;
}

/* With all that a terminal would show, unless the diff says it. */
static json_t *tool_call_of(struct thread *thread, json_t *question)
{
	const char *own = get_str(question, "id"),
		   *delegate = after_prefix(
			   after_prefix(get_str(question, "run"), thread->session.run), "-");
	autofree char *id = delegate ? xasprintf("%s/%s", delegate, own) : xstrdup(own);
	json_t *call = view_tool_call(&thread->view, id, question),
	       *content = json_object_get(call, "content");
	autobuf struct buf text = { 0 };

	if (json_array_size(content) == 0)
		describe_whole_request(&text, (struct ask_message[]){ ask_message_read(question) });
	else
		buf_puts(&text, get_str(question, "reason") ?: "");
	if (streq(get_str(question, "effect"), "artifact.release"))
		workspace_describe_release(&thread->session, own, json_object_get(question, "args"),
					   &text);
	list_add(content, text.len > 0 ? view_verbatim(text.data, text.len) : NULL);
	return call;
}

void permit_ask(void *context, json_t *question)
{
	struct thread *thread = context;
	struct session *session = &thread->session;
	json_t *choices = json_object_get(json_object_get(question, "args"), "choices");

	if (!json_object_get(question, "hash") && json_array_size(choices) == 0) {
		channel_send(session->channel, MSG_RESULT, get_str(question, "run"),
			     get_str(question, "id"),
			     result_failure("denied", "here the user can only pick from choices. "
						      "Give some, or ask in your reply and stop"));
		return;
	}
	val_replace(&session->consent.question, question);
	json_decref(thread->asked);
	thread->asked = val_printf("%s:%" PRIu64, session->run, ++thread->questions);
	acp_send(jsonrpc_request(json_incref(thread->asked), "session/request_permission",
				 map_of("sessionId", val_str(session->run), "toolCall",
					tool_call_of(thread, question), "options",
					options_for(question))));
}

/* Anything but one of the options that were offered is a no. */
static const char *answer_in(json_t *outcome, json_t *question)
{
	const char *chosen = get_str(outcome, "optionId");

	if (!streq(get_str(outcome, "outcome"), "selected"))
		return NULL;
	FOR_EACH(verdict, verdicts)
		if (json_object_get(question, "hash") && streq(chosen, verdict->id))
			return verdict->id;
	FOR_ITEMS(choice, json_object_get(json_object_get(question, "args"), "choices")) {
		autofree char *id = xasprintf("choice-%zu", choice_at + 1);

		if (streq(chosen, id))
			return json_string_value(choice);
	}
	return NULL;
}

void permit_take_answer(struct thread *thread, const struct jsonrpc_message *response)
{
	struct session *session = &thread->session;
	json_t *outcome = json_object_get(response->result, "outcome");

	if (!session->consent.question || !json_equal(response->id, thread->asked))
		return;
	val_replace(&thread->asked, NULL);
	/* The editor's session/cancel may come after this, and the agent must not go on between. */
	if (streq(get_str(outcome, "outcome"), "cancelled")) {
		thread_cancel(thread);
		return;
	}

	const char *answer = answer_in(outcome, session->consent.question);
	/* Where an approval for the project cannot be saved, it still holds for the run. */
	if (!consent_answer(session, answer))
		consent_answer(session, streq(answer, "project") ? "run" : NULL);
}
