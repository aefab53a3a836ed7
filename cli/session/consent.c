#include "cli/session/consent.h"

#include <unistd.h>

#include "cli/config/approvals.h"
#include "cli/session/workspace/workspace.h"
#include "cli/term/describe.h"
#include "common/text.h"

#define GLANCE_LINES 10
#define GLANCE_BYTES 600

int consent_check_options(struct options *options, struct error *err)
{
	const char *on_ask = options->on_ask;

	if (on_ask && !streq(on_ask, "deny") && !streq(on_ask, "park"))
		return fail(err, -EINVAL, "--on-ask takes deny or park, not \"%.64s\"", on_ask);
	return 0;
}

static bool is_query(json_t *question)
{
	return !json_object_get(question, "hash");
}

static json_t *subject_for(const struct session *session, json_t *question)
{
	return subject_of(question, session->workspace,
			  session->model ? session->model->name : NULL);
}

static void reply(struct session *session, json_t *question, enum message_type type, json_t *body)
{
	channel_send(session->channel, type, get_str(question, "run"), get_str(question, "id"),
		     body);
}

static void approve(struct session *session, json_t *question, const char *scope)
{
	json_t *subject = streq(scope, "run") ? subject_for(session, question) : NULL;

	if (subject && !list_has(session->consent.granted, subject))
		list_add(session->consent.granted, json_incref(subject));
	reply(session, question, MSG_ANSWER,
	      map_of("hash", get_ref(question, "hash"), "allow", json_true(), "scope",
		     val_str(scope), "subject", subject));
}

static void decline(struct session *session, json_t *question, const char *reason)
{
	reply(session, question, is_query(question) ? MSG_RESULT : MSG_ANSWER,
	      is_query(question)
		      ? result_failure("denied", "%s", reason ?: "the user gave no answer")
		      : map_of("hash", get_ref(question, "hash"), "allow", json_false(), "reason",
			       val_str(reason)));
}

/* A number stands for that choice. */
static void tell(struct session *session, json_t *question, const char *text)
{
	json_t *choices = json_object_get(json_object_get(question, "args"), "choices");
	autojson json_t *typed = val_str(text);
	uint64_t number;

	if (!list_has(choices, typed) && parse_uint(text, json_array_size(choices), &number) &&
	    number > 0)
		val_replace(&typed, json_array_get(choices, number - 1));
	reply(session, question, MSG_RESULT, result_ok(map_of("answer", steal(typed))));
}

void consent_drop(struct session *session)
{
	if (!session->consent.question)
		return;
	terminal_close(&session->consent.terminal);
	val_replace(&session->consent.question, NULL);
	if (session->ops->asking)
		session->ops->asking(session->context, false);
}

/* False if the line is no answer. */
static bool take_verdict(struct session *session, json_t *question, const char *line)
{
	static const struct {
		const char *word, *scope;
	} verdicts[] = { { "yes", "once" }, { "run", "run" }, { "project", "project" }, { "no" } };
	size_t len = strcspn(line, " ,:");
	const char *rest = line + len + strspn(line + len, " ,:");
	autofree char *reason = *rest ? xasprintf("the user said: %s", rest) : NULL;
	autojson json_t *subject = subject_for(session, question);
	struct error err;

	FOR_EACH(verdict, verdicts) {
		if (len == 0 || strncasecmp(line, verdict->word, len) != 0 ||
		    (verdict->scope && *rest))
			continue;
		if (streq(verdict->scope, "project") &&
		    project_approve(session->workspace, subject, &err) < 0) {
			log_line("%s", err.text);
			return false;
		}
		if (verdict->scope)
			approve(session, question, verdict->scope);
		else
			decline(session, question, reason);
		return true;
	}
	return false;
}

static void prompt(struct consent *consent)
{
	terminal_prompt(
		&consent->terminal,
		is_query(consent->question)
			? "Your answer: "
			: "Allow it? [y]es once, for this [r]un, for this [p]roject, [n]o [and why]: ");
}

bool consent_answer(struct session *session, const char *line)
{
	json_t *question = session->consent.question;

	if (!line) {
		decline(session, question, NULL);
	} else if (*line && is_query(question)) {
		tell(session, question, line);
	} else if (is_query(question) || !take_verdict(session, question, line)) {
		return false;
	}
	consent_drop(session);
	session_catch_up(session);
	return true;
}

static void on_line(void *context, const char *line)
{
	struct session *session = context;

	if (!consent_answer(session, line))
		prompt(&session->consent);
}

/* The start of a long request has scrolled away, and `r` and `p` cover more than this one. */
static void add_reminders(struct session *session, json_t *question, const struct buf *shown)
{
	struct screen *screen = &session->consent.terminal.screen;
	autojson json_t *subject = subject_for(session, question);
	autobuf struct buf line = { 0 };
	size_t lines = 0;
	const char *name;
	json_t *value;

	for (size_t i = 0; i < shown->len; i++)
		lines += shown->data[i] == '\n' || shown->data[i] == '\r';
	if (lines > GLANCE_LINES || shown->len > GLANCE_BYTES)
		buf_printf(
			&line,
			"That is %zu lines and %zu bytes; scroll up for all of it. It starts: %.*s\n",
			lines, shown->len, (int)MIN(strcspn(shown->data, "\r\n"), 60), shown->data);
	screen_lines(screen, STYLE_YELLOW, "", buf_str(&line));
	if (is_query(question) || streq(get_str(question, "effect"), "shell.run"))
		return;
	buf_truncate(&line, 0);
	buf_puts(&line, "r and p cover any request with the same");
	json_object_foreach(subject, name, value)
		buf_printf(&line, "%s %s", streq(name, "effect") ? "" : ",", name);
	screen_lines(screen, STYLE_DIM, "", line.data);
}

static bool ask_on_terminal(struct session *session, json_t *question)
{
	struct consent *consent = &session->consent;
	autobuf struct buf text = { 0 };

	consent->terminal = (struct terminal){ .on_line = on_line, .context = session };
	/* In native effect mode, a terminal on stdin is the agent's. */
	if ((session->agent && session->agent->has_stdio && isatty(STDIN_FILENO)) ||
	    !terminal_open(&consent->terminal, session->base))
		return false;
	consent->question = json_incref(question);
	if (session->ops->asking)
		session->ops->asking(session->context, true);
	describe_whole_request(&text, (struct ask_message[]){ ask_message_read(question) });
	if (streq(get_str(question, "effect"), "artifact.release"))
		workspace_describe_release(session, get_str(question, "id"),
					   json_object_get(question, "args"), &text);
	screen_lines(&consent->terminal.screen, STYLE_YELLOW, "",
		     is_query(question) ? "The agent asks:" : "This needs your approval:");
	screen_lines(&consent->terminal.screen, STYLE_BOLD, "  ? ", text.data);
	add_reminders(session, question, &text);
	prompt(consent);
	return true;
}

static bool ask_now(struct session *session, json_t *question)
{
	if (session->options->on_ask || session->over)
		return false;
	if (!session->consent.put)
		return ask_on_terminal(session, question);
	session->consent.put(session->context, question);
	return true;
}

/* What `ezaf approve` recorded while the run was parked. It is good for one use. */
static bool use_recorded(struct session *session, json_t *question)
{
	autojson json_t *request =
		map_of("effect", get_ref(question, "effect"), "args", get_ref(question, "args"));
	autojson json_t *hash = get_ref(question, "hash") ?: hash_of(request);
	json_t *answers =
		session->resumes && !session->turn_follows ? session->resumes->answers : NULL;
	autojson json_t *record = get_ref(answers, json_string_value(hash));

	if (!record)
		return false;
	json_object_del(answers, json_string_value(hash));
	if (!get_bool(record, "allow"))
		decline(session, question, get_str(record, "text"));
	else if (is_query(question))
		tell(session, question, get_str(record, "text") ?: "");
	else
		approve(session, question, get_str(record, "scope"));
	return true;
}

static void put_to_user(struct session *session, json_t *question)
{
	bool parks = streq(session->options->on_ask, "park");
	autobuf struct buf what = { 0 };

	if (session->ending ? !session->parked : ask_now(session, question))
		return;
	if (parks && streq(get_str(question, "run"), session->run)) {
		describe_request(&what, get_str(question, "effect"),
				 json_object_get(question, "args"));
		log_line("waiting for you: %s%s", what.data,
			 streq(get_str(question, "effect"), "artifact.release")
				 ? " (`ezaf diff` shows what that would apply)"
				 : "");
		session_park(session, "it waits for the user", true);
	} else if (parks) {
		decline(session, question,
			"the user is away, and a delegate cannot wait. Leave this to your parent");
	} else {
		buf_printf(
			&what, "%s%s%s", get_str(question, "reason") ?: "",
			get_str(question, "reason") ? "; " : "",
			is_query(question)
				? "nobody is there to answer. Decide yourself, and say what you assumed"
				: "it needs the user's approval, and nobody is there to give it (see --on-ask and --yes)");
		decline(session, question, what.data);
	}
}

static json_t *question_of(const struct message *message)
{
	json_t *question = json_copy(message->body);

	map_put(question, "run", val_str(message->run));
	map_put(question, "id", val_str(message->id));
	return question;
}

void consent_on_ask(struct session *session, const struct message *message)
{
	struct consent *consent = &session->consent;
	autojson json_t *question = question_of(message), *subject = subject_for(session, question);
	struct error err;
	int for_project = project_approves(session->workspace, subject, &err);

	if (!consent->granted)
		consent->granted =
			session->resumes ? json_incref(session->resumes->granted) : json_array();
	if (for_project < 0)
		log_line("%s", err.text);
	if (use_recorded(session, question))
		return;
	if (for_project > 0)
		approve(session, question, "project");
	else if (list_has(consent->granted, subject))
		approve(session, question, "run");
	else if (session->options->yes)
		approve(session, question, "yes");
	else
		put_to_user(session, question);
}

void consent_on_request(struct session *session, const struct message *message)
{
	autojson json_t *question = question_of(message);

	if (streq(get_str(question, "effect"), "artifact.release"))
		reply(session, question, MSG_RESULT,
		      workspace_release(session, message->id, json_object_get(question, "args")));
	else if (!use_recorded(session, question))
		put_to_user(session, question);
}

bool consent_holds(struct session *session, const struct message *message)
{
	json_t *question = session->consent.question;
	bool of_its_run = streq(message->run, get_str(question, "run"));
	bool cancels = of_its_run && message->type == MSG_CANCEL &&
		       streq(message->id, get_str(question, "id"));

	if (cancels && is_query(question))
		reply(session, question, MSG_RESULT,
		      result_failure("cancelled", "the user interrupted"));
	if (cancels || (of_its_run && (message->type == MSG_ENDED || message->type == MSG_FAILED)))
		consent_drop(session);
	return session->consent.question;
}
