#include "cli/session.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/jail.h"
#include "cli/places.h"
#include "cli/secrets.h"
#include "cli/signals.h"
#include "common/path.h"
#include "common/process.h"

void session_send(struct session *session, enum message_type type, const char *id, json_t *body)
{
	if (session->over)
		json_decref(body);
	else
		channel_send(session->channel, type, session->run, id, body);
}

static void replace(json_t **slot, json_t *value)
{
	json_decref(*slot);
	*slot = json_incref(value);
}

static void on_opened(struct session *session, const struct message *message)
{
	replace(&session->facts, message->body);
}

static void on_failed(struct session *session, const struct message *message)
{
	error_set(&session->failure, "%s", get_str(message->body, "reason") ?: "the run failed");
	session->over = true;
}

static void on_ended(struct session *session, const struct message *message)
{
	replace(&session->ended, message->body);
	session->over = true;
	if (streq(get_str(message->body, "outcome"), "aborted"))
		on_failed(session, message);
}

static void on_output(struct session *session, const struct message *message)
{
	struct flow flow = { .consumed = (size_t)get_int(session->consumed, message->id, 0) };
	size_t len;
	const char *text = get_bytes(message->body, "text", &len);

	if (session->ops->output)
		session->ops->output(session->context, message->id,
				     get_str(message->body, "stream"), text, len);
	channel_consumed(session->channel, session->run, message->id, &flow, len);
	map_put(session->consumed, message->id, val_int(flow.consumed));
}

static void on_record(struct session *session, const struct message *message)
{
	json_t *record = json_object_get(message->body, "record");

	if (streq(get_str(record, "type"), "result"))
		json_object_del(session->consumed, get_str(record, "id"));
	if (streq(get_str(record, "type"), "yield"))
		replace(&session->yield, record);
	if (session->ops->record)
		session->ops->record(session->context, record);
}

static void on_result(struct session *session, const struct message *message)
{
	json_object_del(session->consumed, message->id);
	replace(&session->result, message->body);
}

static void on_credit(struct session *session, const struct message *message)
{
	if (session->ops->credit)
		session->ops->credit(session->context, (size_t)get_int(message->body, "bytes", 0));
}

static int on_message(void *session, const struct message *message, struct error *err)
{
	static void (*const handlers[MSG_COUNT])(struct session *, const struct message *) = {
		[MSG_OPENED] = on_opened, [MSG_FAILED] = on_failed, [MSG_ENDED] = on_ended,
		[MSG_OUTPUT] = on_output, [MSG_RECORD] = on_record, [MSG_RESULT] = on_result,
		[MSG_CREDIT] = on_credit,
	};

	if (handlers[message->type])
		handlers[message->type](session, message);
	return 0;
}

static void on_closed(void *context, const char *reason)
{
	struct session *session = context;

	if (!session->over)
		error_set(&session->failure,
			  "lost the router: %s. The ledger has what happened until then",
			  reason ?: "it died");
	session->over = true;
}

static void on_signal(void *context, int signal)
{
	struct session *session = context;

	if ((session->ops->signal && session->ops->signal(session->context, signal)) ||
	    !signal_stops(signal))
		return;
	/* A second one does not wait for an orderly end. */
	if (session->signal)
		session->over = true;
	session->signal = signal;
	session_end(session, "cancelled", strsignal(signal));
}

struct privacy {
	json_t *flags;
	char *last;
};

static bool note_entry(const char *entry, bool is_link, void *context)
{
	struct privacy *privacy = context;

	free(privacy->last);
	privacy->last = is_link ? path_parent(entry) : xstrdup(entry);
	if (is_link)
		list_add(privacy->flags, val_printf("--private=%s", privacy->last));
	return false;
}

/* Also the folders where a jail could make it, if it is missing, or redirect a link to it. */
static void keep_private(json_t *flags, const char *path)
{
	struct privacy privacy = { flags };

	if (path)
		path_walk(path, note_entry, &privacy);
	if (privacy.last)
		list_add(flags, val_printf("--private=%s", privacy.last));
	free(privacy.last);
}

/* What no jail may read or write: this run's key and ledger, and what later runs will trust. */
static void list_privates(struct session *session, json_t *flags)
{
	autofree char *state = place_state(), *config = place_config();
	autofree char *settings = xasprintf("%s/ezaf/config.yaml", config);
	autofree char *key = session->model && session->model->key >= 0
				     ? xasprintf("/proc/self/fd/%d", session->model->key)
				     : NULL;
	const char *const paths[] = { key, get_str(session->options, "configured-key-file"),
				      session->ledger, state, settings };

	FOR_EACH(path, paths)
		keep_private(flags, *path);
}

static int open_ledger(struct session *session, struct error *err)
{
	const char *given = get_str(session->options, "ledger");

	if (session->unrecorded) {
		int fd = memfd_create("ledger", MFD_CLOEXEC);

		return fd < 0 ? fail(err, -errno, "cannot make a ledger in memory: %m") : fd;
	}

	autofree char *path = given ? xstrdup(given) : NULL;
	int fd = try(ledger_create(session->run, &path, err));
	session->ledger = steal(path);
	return fd;
}

static int find_workspace(struct session *session, struct error *err)
{
	const char *given = get_str(session->options, "workspace") ?: ".";
	autofree char *folder = xasprintf("%s/.", given);

	session->workspace = *given ? realpath(folder, NULL) : NULL;
	if (!session->workspace)
		return fail(err, -errno,
			    "cannot use \"%s\" as the workspace: %s. Check --workspace", given,
			    strerror(*given ? errno : ENOENT));
	return 0;
}

static int start(struct session *session, struct error *err)
{
	static const struct channel_ops ops = { on_message, on_closed };
	autojson json_t *jail = json_object(), *flags = json_array(), *secrets = json_array();

	try(find_workspace(session, err));
	try(jail_settings(session->options, session->workspace, jail, flags, err));
	int ledger = try(open_ledger(session, err));
	list_privates(session, flags);
	session->launch = (struct launch){ session->workspace, flags, session->model,
					   session->agent, ledger };

	autoclose int fd = try(launch_start(&session->launch, err));
	/* Only now, so that the agent's copy of this process has never held them. */
	FOR_ITEMS(path, json_object_get(session->options, "secret-file"))
		try(secrets_read(json_string_value(path), secrets, err));
	identity_generate(&session->identity);
	session->base = loop_new(true);
	session->channel = channel_new(session->base, steal_fd(fd), LINK_DIAL, &session->identity,
				       &ops, session);
	signals_catch(session->base, on_signal, session);
	/* clang-format off */
	session_send(session, MSG_OPEN, "", map_of(
		"workspace", val_str(session->workspace),
		"mode", val_str(session->mode),
		"task", val_str(session->task),
		"model", session->model ? val_str(session->model->name) : NULL,
		"agent", session->agent ? val_str("agent") : NULL,
		"fold", json_boolean(session->agent && session->agent->folds),
		"jail", steal(jail),
		"secrets", steal(secrets)));
	/* clang-format on */
	return 0;
}

int session_open(struct session *session)
{
	static const struct session_ops none = { 0 };
	struct error err;

	session->ops = session->ops ?: &none;
	session->run = run_id_new();
	session->consumed = json_object();
	if (start(session, &err) < 0) {
		session->failure = err;
		session->over = true;
	}
	return session_await(session, &session->facts) ? 0 : -EIO;
}

json_t *session_await(struct session *session, json_t **awaited)
{
	while (!*awaited && !session->over)
		event_base_loop(session->base, EVLOOP_ONCE);
	return *awaited;
}

void session_request(struct session *session, const char *effect, json_t *args)
{
	replace(&session->result, NULL);
	session_send(session, MSG_REQUEST, SESSION_EFFECT,
		     map_of("effect", val_str(effect), "args", args));
}

void session_end(struct session *session, const char *outcome, const char *reason)
{
	if (!steal_as(session->ending, true))
		session_send(session, MSG_END, "",
			     map_of("outcome", val_str(outcome), "reason", val_str(reason),
				    "survey",
				    session->survey > 0 ? val_int(session->survey) : NULL));
}

bool session_finish(struct session *session)
{
	struct stat info;

	session_await(session, &session->ended);
	channel_free(steal(session->channel));
	signals_release();
	launch_finish(&session->launch);
	/* A run that never opened leaves nothing. */
	if (!session->facts && session->ledger && stat(session->ledger, &info) == 0 &&
	    info.st_size == 0)
		unlink(session->ledger);
	return !*session->failure.text;
}
