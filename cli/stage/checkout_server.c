#include "cli/remote/checkout.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/places.h"
#include "cli/ledger/runs.h"
#include "cli/session/workspace/workspace.h"
#include "cli/stage/bundle.h"
#include "cli/stage/freeze.h"
#include "common/io.h"
#include "proto/checkout.h"

/* Of the contents, old and new. The rest of REMOTE_BUNDLE_MAX is for the list. */
#define CARRIED_MAX (128 * MiB)
#define NAMED_MAX 10
#define BROKER 3

static uint64_t weight_of(const struct change *change)
{
	return change->old.size + change->new.size;
}

static uint64_t weight_up_to(const struct changes *changes, uint64_t heaviest)
{
	uint64_t sum = changes->pack.size <= heaviest ? changes->pack.size : 0;

	FOR_CHANGES(change, changes)
		sum += weight_of(change) <= heaviest ? weight_of(change) : 0;
	return sum;
}

/* The largest go first, so that a build's output does not cost a run its edits. */
static void make_fit(struct changes *changes)
{
	uint64_t heaviest = CARRIED_MAX;
	size_t kept = 0;

	while (weight_up_to(changes, heaviest) > CARRIED_MAX)
		heaviest /= 2;
	FOR_CHANGES(change, changes) {
		if (weight_of(change) <= heaviest) {
			changes->items[kept++] = *change;
			continue;
		}
		map_put(changes->withheld, change->path, json_true());
		free(change->path);
	}
	changes->count = kept;
	if (changes_have_commits(changes) && changes->pack.size > heaviest) {
		json_array_clear(changes->refs);
		map_put(changes->withheld, COMMITS_PATH, json_true());
	}
}

/* Without the reasons, in which git may quote a file that was hidden from the jail. */
static void name_left_out(json_t *withheld, struct checkout_report *report)
{
	autobuf struct buf names = { 0 };
	size_t count = 0;
	const char *path;
	json_t *reason;

	json_object_foreach(withheld, path, reason)
		if (count++ < NAMED_MAX)
			buf_printf(&names, "%s%.200s", count > 1 ? ", " : "", path);
	if (count > NAMED_MAX)
		buf_printf(&names, " and %zu more", count - NAMED_MAX);
	snprintf(report->text, sizeof report->text, "%s", buf_str(&names));
}

static int return_changes(struct store *store, struct error *err)
{
	autofree char *path = xasprintf("%s/" STAGE_REMOTE_BUNDLE, store->path);
	autochanges struct changes changes = { 0 };
	struct checkout_report report = { 0 };

	try(freeze(store, &changes, err));
	make_fit(&changes);
	name_left_out(changes.withheld, &report);
	try(bundle_write(path, store->run, &changes, &(struct secrets){ 0 }, err));

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || send_with_fds(BROKER, &report, sizeof report, &fd, 1) < 0)
		return fail(err, -errno, "cannot hand over the bundle: %m");
	return 0;
}

static int attend(const char *checkout, const char *name, struct error *err)
{
	autostore struct store store = STORE_CLOSED;
	struct checkout_report report = { 0 };
	char word;

	try(store_open(&store, name, true, err));
	try(store_fill(&store, checkout, NULL, err));
	snprintf(report.text, sizeof report.text, "%s/" STORE_TREE, store.path);
	send_with_fds(BROKER, &report, sizeof report, NULL, 0);
	return read(BROKER, &word, 1) == 1 ? return_changes(&store, err) : 0;
}

/* Removes the copies of workers that were killed. A living one holds its lock. */
static void sweep(void)
{
	autofree char *place = place_stage(NULL);
	autodir DIR *list = opendir(place);

	for (const char *name; (name = tree_next(list));) {
		autoclose int dir = tree_open(dirfd(list), name, O_DIRECTORY);

		if (dir >= 0 && store_has(name, STORE_TREE) && flock(dir, LOCK_EX | LOCK_NB) == 0)
			tree_remove(dirfd(list), name, false);
	}
}

static void checkout_worker_main(const char *checkout)
{
	autofree char *name = run_id_new();
	struct checkout_report report = { .failed = true };
	struct error err;
	char word;

	prctl(PR_SET_NAME, "ezaf-checkout");
	signal(SIGCHLD, SIG_DFL);
	sweep();
	if (attend(checkout, name, &err) < 0) {
		snprintf(report.text, sizeof report.text, "%s", err.text);
		send_with_fds(BROKER, &report, sizeof report, NULL, 0);
	}
	while (read(BROKER, &word, 1) == 1)
		;
	workspace_discard(name);
}

static void become(int socket)
{
	if (arrange_fds((int[]){ 0, 1, 2, socket }, BROKER + 1) < 0)
		die("cannot arrange the checkout server's descriptors: %m");
}

static void checkout_server_main(const char *checkout, const char *place)
{
	/* With SIGCHLD ignored, the kernel reaps the workers, and wait() returns after the last. */
	static const int ignored[] = { SIGCHLD, SIGHUP };
	static const int fatal[] = { SIGTERM, SIGINT };
	char word;

	prctl(PR_SET_NAME, "ezaf-checkouts");
	setsid();
	FOR_EACH(number, ignored)
		signal(*number, SIG_IGN);
	FOR_EACH(number, fatal)
		signal(*number, SIG_DFL);
	/* So that the copies are not among this account's own stages. */
	setenv("XDG_STATE_HOME", place, 1);
	sweep();
	for (int worker; receive_with_fds(BROKER, &word, 1, &worker, 1) == 0; closep(&worker)) {
		if (worker >= 0 && fork() == 0) {
			become(worker);
			checkout_worker_main(checkout);
			_exit(0);
		}
	}
	wait(NULL);
}

int checkout_server_start(const char *checkout, const char *place, pid_t *pid, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "cannot start the checkout server: %m");

	autoclose int ours = ends[0], theirs = ends[1];
	if ((*pid = fork()) < 0)
		return fail(err, -errno, "cannot start the checkout server: %m");
	if (*pid == 0) {
		become(theirs);
		checkout_server_main(checkout, place);
		_exit(0);
	}
	return steal_fd(ours);
}
