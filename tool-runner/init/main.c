#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/git.h"
#include "common/io.h"
#include "common/process.h"
#include "proto/memfd_value.h"
#include "tool-runner/init/command.h"
#include "tool-runner/init/fs.h"
#include "tool-runner/init/home.h"
#include "tool-runner/init/mcp.h"
#include "tool-runner/init/port.h"
#include "tool-runner/init/survey.h"
#include "tool-runner/init/watchdog.h"
#include "tool-runner/shapes.h"

#define SUBMITTED_MAX (64 * MiB)

void init_send(struct init *init, enum message_type type, const char *id, json_t *body)
{
	channel_send(init->broker, type, init->run, id, body);
}

static void on_open(struct init *init, const struct message *message)
{
	json_t *brief = init->brief, *jail = json_object_get(message->body, "jail");
	const char *git_dir = get_str(brief, "git_dir");
	autofree char *commit =
		git_dir ? git_head_commit(git_dir, get_str(brief, "git_common")) : NULL;

	init->run = xstrdup(message->run);
	init->env = map_of("HOME", get_ref(brief, "home"), "USER", get_ref(brief, "user"),
			   "LOGNAME", get_ref(brief, "user"), "LANG", val_str("C.UTF-8"), "SHELL",
			   val_str(access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"));
	json_object_update(init->env, json_object_get(brief, "env"));
	json_object_update(init->env, json_object_get(jail, "env"));
	home_write(init, jail);
	mcp_open(init, jail);
	init_send(init, MSG_OPENED, "",
		  map_of("git_commit", val_str(commit), "hidden", get_ref(brief, "hidden"),
			 "inspect", get_ref(brief, "inspect")));
	json_object_del(brief, "inspect");
}

static void on_request(struct init *init, const struct message *message)
{
	static const struct {
		const char *effect;
		void (*start)(struct init *, const struct message *);
	} lasting[] = {
		{ "shell.run", command_start },
		{ "mcp.call", mcp_start },
		{ "jail.listen", port_listen },
		{ "jail.dial", port_dial },
	};
	const char *effect = get_str(message->body, "effect");

	FOR_EACH(known, lasting) {
		if (streq(effect, known->effect)) {
			known->start(init, message);
			return;
		}
	}
	init_send(init, MSG_RESULT, message->id,
		  fs_run(init, effect, json_object_get(message->body, "args")));
}

static void on_credit(struct init *init, const struct message *message)
{
	command_on_credit(init, message);
	mcp_on_credit(init, message);
}

static void on_cancel(struct init *init, const struct message *message)
{
	command_on_cancel(init, message);
	mcp_on_cancel(init, message);
}

/* The jail is never told a secret's fingerprint, so the router searches. False if it gets only
 * some. */
static bool submit_changes(struct init *init, json_t *changes)
{
	size_t left = SUBMITTED_MAX;
	bool all = true;

	FOR_ITEMS(change, changes) {
		autobuf struct buf text = { 0 };

		if (!json_object_get(change, "size"))
			continue;
		if (read_file(AT_FDCWD, get_str(change, "path"), MIN(left, FILE_MAX), &text) < 0) {
			all = false;
			continue;
		}
		left -= text.len;
		init_send(init, MSG_INSPECT, "",
			  map_of("path", get_ref(change, "path"), "text", val_buf(&text)));
	}
	return all;
}

static void on_end(struct init *init, const struct message *message)
{
	mcp_end(init);
	/*
	 * From PID 1 this is everything else in the jail, so the survey finds a workspace at rest.
	 */
	kill(-1, SIGKILL);
	while (wait(NULL) > 0 || errno == EINTR)
		;
	command_cancel_all(init);
	port_cancel_all(init);
	json_t *ended = survey(init, get_int(message->body, "survey", INT64_MAX));
	if (get_bool(message->body, "search"))
		map_put(ended, "searched",
			json_boolean(submit_changes(init, json_object_get(ended, "changes"))));
	init_send(init, MSG_ENDED, "", ended);
}

static void (*const handlers[MSG_COUNT])(struct init *, const struct message *) = {
	[MSG_OPEN] = on_open,     [MSG_REQUEST] = on_request, [MSG_INPUT] = command_on_input,
	[MSG_CREDIT] = on_credit, [MSG_CANCEL] = on_cancel,   [MSG_END] = on_end,
};

static int on_message(void *init, const struct message *message, struct error *err)
{
	if (handlers[message->type] && !port_on_message(init, message))
		handlers[message->type](init, message);
	return 0;
}

static void on_closed(void *init, const char *reason)
{
	_exit(0);
}

static void on_child(evutil_socket_t signal, short what, void *init)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
		command_on_reaper_exit(init, pid);
}

static int read_brief(struct init *init, struct error *err)
{
	if (memfd_value_read(INIT_FD_BRIEF, &init->brief, err) < 0)
		return fail_while(err, -EBADMSG, "the brief");
	init->workspace = get_str(init->brief, "workspace");
	return chdir(init->workspace) < 0 ? fail(err, -errno, "cannot enter the workspace: %m") : 0;
}

int main(void)
{
	static const struct channel_ops ops = { on_message, on_closed };
	static struct init init;
	struct error err;

	/*
	 * Anywhere else, what it does at the end of a run would kill all of its user's processes.
	 */
	if (getpid() != 1)
		die("this is the first process of a jail, and only ezaf-tool-runner starts it");
	init.memory_events = fcntl(INIT_FD_MEMORY_EVENTS, F_GETFD) < 0 ? -1 : INIT_FD_MEMORY_EVENTS;
	process_init();
	/* When the host runs out of memory, a jail should go before the user's other programs. */
	write_file(AT_FDCWD, "/proc/self/oom_score_adj", "500");
	if (confine_memory(&err) < 0 || read_brief(&init, &err) < 0)
		die("%s", err.text);
	getrlimit(RLIMIT_NOFILE, &init.files);
	process_raise_fd_limit();
	init.started = survey_start();
	init.base = loop_new(false);
	init.watchdog = evtimer_new(init.base, watchdog_on_tick, &init);
	init.broker = channel_new(init.base, INIT_FD_BROKER, LINK_PLAIN, NULL, &ops, &init);
	event_add(evsignal_new(init.base, SIGCHLD, on_child, &init), NULL);
	event_base_dispatch(init.base);
	return 1;
}
