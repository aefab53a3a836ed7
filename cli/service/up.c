/* `ezaf up`: see keeper.h. */
#include "cli/command.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/service/address.h"
#include "cli/service/folder.h"
#include "cli/service/keeper.h"
#include "common/confine.h"
#include "common/io.h"
#include "common/process.h"
#include "common/text.h"

#define PAUSE_MIN_MS 100
#define PAUSE_MAX_MS 5000
/* After this long a program counts as having worked, and its next pause is short again. */
#define SETTLED_MS 10000
/* Beyond --drain, for the runs to be parked. */
#define GRACE_MS 10000

/* As sd_notify(3). */
static void notify(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET") ?: "";
	struct sockaddr_un address = { AF_UNIX };
	size_t len = strlen(path);

	if (len == 0 || len >= sizeof address.sun_path)
		return;

	autoclose int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	memcpy(address.sun_path, path, len);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
}

static void become_ready(struct keeper *keeper)
{
	json_t *first = json_array_get(json_object_get(keeper->options, "listen"), 0);

	if (steal_as(keeper->ready, true))
		return;
	notify("READY=1");
	if (keeper->posts[PART_ROUTER].wanted)
		log_line("ready. Clients take --connect %s", first && access(keeper->dir, W_OK) < 0
								     ? json_string_value(first)
								     : keeper->dir);
}

static int on_status(void *context, const struct message *message, struct error *err)
{
	struct keeper *keeper = context;
	size_t missing = 0;

	for (enum part part = PART_ADAPTER; part < PART_COUNT; part++) {
		const char *name = peer_kind_find(part_names[part], err)->usual_name;

		missing += keeper->posts[part].wanted;
		FOR_ITEMS(peer, keeper->ready || !keeper->posts[part].wanted
					? NULL
					: json_object_get(message->body, "peers"))
			missing -= streq(get_str(peer, "name"), name);
	}
	FOR_ITEMS(peer,
		  missing == 0 && !keeper->ready ? json_object_get(message->body, "peers") : NULL)
		if (get_str(peer, "problem"))
			log_line("warning: \"%s\" cannot serve: %s", get_str(peer, "name"),
				 get_str(peer, "problem"));
	if (missing == 0)
		become_ready(keeper);
	return 0;
}

static void on_router_gone(void *context, const char *reason)
{
	struct keeper *keeper = context;

	if (reason)
		log_line("lost the router: %s", reason);
	channel_free(steal(keeper->router));
}

static void send_grants(struct keeper *keeper)
{
	if (keeper->router)
		channel_send(keeper->router, MSG_GRANTS, "", "",
			     map_of("peers", json_incref(keeper->grants)));
}

static int start_router(struct keeper *keeper, struct error *err)
{
	static const struct channel_ops ops = { on_status, on_router_gone };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot make a socket pair: %m");

	autoclose int ours = ends[0], theirs = ends[1];
	int pid = try(keeper_start_router(keeper, theirs, err));
	channel_free(keeper->router);
	keeper->router = channel_new(keeper->base, steal_fd(ours), LINK_DIAL, &keeper->identity,
				     &ops, keeper);
	send_grants(keeper);
	return pid;
}

static void try_later(struct post *post)
{
	bool settled = post->pid && monotonic_ms() - post->started_ms > SETTLED_MS;

	post->pid = 0;
	closep(&post->pipe);
	post->pause_ms =
		settled ? PAUSE_MIN_MS : MIN(MAX(2 * post->pause_ms, PAUSE_MIN_MS), PAUSE_MAX_MS);
	if (!post->keeper->stopping)
		timer_start(post->retry, post->pause_ms);
}

/* One that is there already goes on until the new one has started, and then drains. */
static int start(struct post *post, struct error *err)
{
	struct keeper *keeper = post->keeper;
	enum part part = (enum part)(post - keeper->posts);
	autoclose int old = steal_fd(post->pipe);
	int pid = part == PART_ROUTER ? start_router(keeper, err)
				      : keeper_start_handler(keeper, part, err);

	if (pid < 0) {
		closep(&post->pipe);
		post->pipe = steal_fd(old);
		return fail_while(err, pid, "the %s", part_names[part]);
	}
	post->pid = pid;
	post->started_ms = monotonic_ms();
	*post->complaint.text = '\0';
	list_add(keeper->children, val_int(pid));
	event_del(post->retry);
	return 0;
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
	struct post *post = context;
	struct error err;

	if (post->keeper->stopping || start(post, &err) == 0)
		return;
	if (!streq(err.text, post->complaint.text))
		log_line("%s. It is tried again", err.text);
	post->complaint = err;
	if (!post->pid)
		try_later(post);
}

static void on_child(evutil_socket_t signal, short what, void *context)
{
	struct keeper *keeper = context;

	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
		FOR_ITEMS(child, keeper->children)
			if (json_integer_value(child) == pid)
				json_array_remove(keeper->children, child_at);
		FOR_EACH(post, keeper->posts)
			if (post->pid == pid)
				try_later(post);
	}
	if (keeper->stopping && json_array_size(keeper->children) == 0)
		event_base_loopbreak(keeper->base);
}

static void on_reload(evutil_socket_t signal, short what, void *context)
{
	struct keeper *keeper = context;
	struct error err;

	if (keeper->posts[PART_ROUTER].wanted && keeper_read_grants(keeper, &err) < 0) {
		log_line("nothing was reloaded: %s", err.text);
		return;
	}
	send_grants(keeper);
	for (enum part part = PART_ADAPTER; part < PART_COUNT; part++)
		if (keeper->posts[part].wanted)
			on_retry(-1, 0, &keeper->posts[part]);
	log_line("reloaded");
}

static void on_overdue(evutil_socket_t fd, short what, void *context)
{
	struct keeper *keeper = context;

	FOR_ITEMS(child, keeper->children)
		kill((pid_t)json_integer_value(child), SIGKILL);
}

/* A second signal parks the runs at once. */
static void on_stop(evutil_socket_t signal, short what, void *context)
{
	struct keeper *keeper = context;
	int64_t ms = GRACE_MS + (steal_as(keeper->stopping, true)
					 ? 0
					 : get_int(keeper->options, "drain", DRAIN_MS));

	notify("STOPPING=1");
	while (keeper->listener_count > 0)
		closep(&keeper->listeners[--keeper->listener_count]);
	FOR_EACH(post, keeper->posts)
		closep(&post->pipe);
	if (keeper->router)
		channel_send(keeper->router, MSG_STATUS, "", "", map_of("draining", json_true()));
	timer_start(evtimer_new(keeper->base, on_overdue, keeper), ms);
	on_child(-1, 0, keeper);
}

static int choose_parts(struct keeper *keeper, struct error *err)
{
	json_t *only = json_object_get(keeper->options, "only");

	FOR_ITEMS(name, only)
		if (!in_list(json_string_value(name), part_names))
			return fail(err, -EINVAL,
				    "there is no part \"%.64s\"; the nearest is \"%s\"",
				    json_string_value(name),
				    nearest_in(json_string_value(name), part_names));
	FOR_EACH(post, keeper->posts) {
		autojson json_t *name = val_str(part_names[post - keeper->posts]);

		*post = (struct post){ keeper, !only || list_has(only, name), .pipe = -1,
				       .retry = evtimer_new(keeper->base, on_retry, post) };
	}
	if (get_str(keeper->options, "identity") && json_array_size(only) != 1)
		return fail(err, -EINVAL, "--identity goes with one --only PART");
	/* Its copier is a fork of this process, which must never have held a key. */
	if (get_str(keeper->options, "checkout") &&
	    (json_array_size(only) != 1 || !keeper->posts[PART_RUNNER].wanted ||
	     json_object_get(keeper->options, "root")))
		return fail(err, -EINVAL, "--checkout goes with --only runner, in place of --root");
	if (!keeper->dir &&
	    (keeper->posts[PART_ROUTER].wanted || !get_str(keeper->options, "identity") ||
	     !get_str(keeper->options, "router")))
		return fail(
			err, -EINVAL,
			"name the services' folder, with --dir DIR. A handler by itself can do with --router and --identity");
	if (!only)
		try(folder_prepare(keeper->dir, err));

	int r = keeper->posts[PART_ADAPTER].wanted ? keeper_find_key(keeper, err) : 0;
	if (r != -ENOKEY || only)
		return r < 0 ? -EINVAL : 0;
	log_line("there is no key, so no adapter: commands and files are served, and no model");
	keeper->posts[PART_ADAPTER].wanted = false;
	return 0;
}

/* A folder that cannot be written, such as one under /etc, gets no socket. */
static int open_router(struct keeper *keeper, struct error *err)
{
	autofree char *usual = xasprintf("%s/ledgers", keeper->dir);
	autojson json_t *addresses =
		json_copy(json_object_get(keeper->options, "listen")) ?: json_array();
	const char *ledgers = get_str(keeper->options, "ledgers") ?: usual;

	if (json_array_size(addresses) == 0 || access(keeper->dir, W_OK) == 0)
		list_add(addresses, val_str(keeper->dir));
	if (json_array_size(addresses) > LISTENERS_MAX)
		return fail(err, -EINVAL, "a router listens in up to %d places", LISTENERS_MAX);
	if (make_dirs(ledgers, 0700) < 0 || !(keeper->ledgers = xrealpath(ledgers)))
		return fail(err, -errno, "cannot keep ledgers in %s: %m. Check --ledgers", ledgers);
	if (keeper_read_grants(keeper, err) < 0)
		return -EINVAL;
	FOR_ITEMS(address, addresses) {
		keeper->listeners[keeper->listener_count] =
			try(address_listen(json_string_value(address), err));
		keeper->listener_count++;
	}
	return 0;
}

static int begin(struct keeper *keeper, struct error *err)
{
	static const struct {
		int signal;
		event_callback_fn handle;
	} signals[] = { { SIGCHLD, on_child },
			{ SIGHUP, on_reload },
			{ SIGTERM, on_stop },
			{ SIGINT, on_stop } };

	try(confine_memory(err));
	try(choose_parts(keeper, err));
	if (keeper->posts[PART_ROUTER].wanted)
		try(open_router(keeper, err));
	FOR_EACH(each, signals)
		event_add(evsignal_new(keeper->base, each->signal, each->handle, keeper), NULL);
	FOR_EACH(post, keeper->posts) {
		int r = post->wanted ? start(post, err) : 0;

		/* The router may well start later. Anything else is a mistake. */
		if (r == -ENOTCONN)
			on_retry(-1, 0, post);
		else if (r < 0)
			return r;
	}
	if (!keeper->posts[PART_ROUTER].wanted)
		become_ready(keeper);
	return 0;
}

int command_up(json_t *options)
{
	static struct keeper keeper;
	struct error err;

	keeper = (struct keeper){ options, get_str(options, "dir"), .base = loop_new(false),
				  .children = json_array(), .key = -1 };
	identity_generate(&keeper.identity);

	int r = begin(&keeper, &err);
	if (r < 0) {
		log_line("%s", err.text);
		return r == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	event_base_dispatch(keeper.base);
	return EXIT_DONE;
}
