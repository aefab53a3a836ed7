/* The services that all attempts share. Unless --connect names some, `ezaf up` runs in a child. */
#include "cli/lab/batch/batch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/base/scratch.h"
#include "cli/base/sibling.h"
#include "cli/commands/command.h"
#include "cli/config/profile.h"
#include "cli/ledger/saved.h"
#include "cli/remote/remote.h"
#include "cli/session/launch.h"
#include "common/io.h"

#define START_MS 60000
#define POLL_US 10000
#define STOP_MS 15000

static void serve(struct batch *batch, int log, pid_t parent)
{
	struct options *options = batch->options;
	autoclose int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
	    dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
	    dup2(log, STDERR_FILENO) < 0)
		_exit(EXIT_FAILED);
	unsetenv("NOTIFY_SOCKET");
	/* Only this user can reach them, who may mount what a run without them could. */
	options_put(options, "root", list_of(val_str("/")));
	options_set(options, given, map_of("workspace", val_str("/")));
	options_put(options, "dir", val_str(batch->scratch));
	options_put(options, "drain", val_int(1));
	/* Each run asks for its own. */
	options_set(options, require, NULL);
	options_set(options, identity, NULL);
	_exit(up_command.run(options));
}

/* Yields whether the runner is there, and the adapter too if there is to be one. */
static int ask_if_ready(const struct batch *batch, bool has_key, struct error *err)
{
	autojson json_t *where = map_of("connect", val_str(batch->connect), "identity",
					batch->service ? NULL : val_str(batch->options->identity));
	autoremote struct remote remote = { 0 };
	bool runner = false, adapter = false;

	try(remote_open(&remote, (struct options[]){ options_read(where) }, err));
	try(remote_ask_handlers(&remote, err));
	FOR_ITEMS(peer, json_object_get(remote.reply, "peers")) {
		if (batch->service && get_str(peer, "problem"))
			return fail(err, -EKEYREJECTED, "%s", get_str(peer, "problem"));
		runner |= streq(get_str(peer, "name"), "local");
		adapter |= get_str(peer, "model") != NULL;
	}
	return runner && (adapter || !has_key);
}

static int await_ready(struct batch *batch, bool has_key, const char *log, struct error *err)
{
	for (int64_t until = monotonic_ms() + START_MS; monotonic_ms() < until; usleep(POLL_US)) {
		int r = ask_if_ready(batch, has_key, err);

		if (waitpid(batch->service, NULL, WNOHANG) != 0) {
			batch->service = 0;
			break;
		}
		if (r > 0 || r == -EKEYREJECTED)
			return r > 0 ? 0 : -EINVAL;
	}
	child_last_words(log, err);
	return fail_while(err, -EIO, "the services did not start");
}

/* A wrapped script may have no use for one. */
static bool needs_model(const struct batch *batch)
{
	bool any = false;

	FOR_ITEMS(task, batch->tasks) {
		const char *cli =
			json_string_value(json_array_get(json_object_get(task, "wrap"), 0));
		autojson json_t *profile = cli ? profile_for(cli) : NULL;

		any |= !cli || get_str(profile, "title");
	}
	return any;
}

/* The one adapter speaks to one vendor. */
static int check_vendors(const struct batch *batch, const char *model, struct error *err)
{
	FOR_ITEMS(task, batch->script ? NULL : batch->tasks) {
		const char *own = get_str(task, "model");

		if (own && strncmp(own, model, strcspn(model, "/") + 1) != 0)
			return fail(
				err, -EINVAL,
				"task \"%s\" is for %s, but a batch has one vendor, and this one's "
				"model is %s. Give --model, or choose tasks with --task",
				get_str(task, "name"), own, model);
	}
	return 0;
}

static int start_own(struct batch *batch, struct error *err)
{
	autofree char *path = xasprintf("%s/services.log", batch->out);
	struct model model;
	pid_t parent = getpid();

	try(scratch_make("batch", &batch->scratch, err));
	batch->connect = batch->scratch;
	if (batch->script)
		try(script_start(batch, err));
	if (!batch->options->model)
		options_set(batch->options, model,
			    get_ref(json_array_get(batch->tasks, 0), "model"));

	int r = model_choose(&model, batch->options, err);
	autoclose int key = model.key, log = -1;
	if (r < 0 && (r != -ENOKEY || needs_model(batch)))
		return -EINVAL;
	if (r == 0)
		try(check_vendors(batch, model.name, err));
	log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (log < 0 || (batch->service = fork()) < 0)
		return fail(err, -errno, "cannot start the services, with the log %s: %m", path);
	if (batch->service == 0)
		serve(batch, log, parent);
	return await_ready(batch, r == 0, path, err);
}

int service_start(struct batch *batch, struct error *err)
{
	const char *given = batch->options->connect;

	batch->connect = given;
	return given ? ask_if_ready(batch, false, err) : start_own(batch, err);
}

void service_stop(struct batch *batch)
{
	if (batch->service > 0) {
		kill(batch->service, SIGTERM);
		reap_or_kill(steal_as(batch->service, 0), STOP_MS);
	}
	scripted_vendor_stop(&batch->vendor);
	scratch_remove(&batch->scratch);
}
