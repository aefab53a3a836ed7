/* `ezaf fork`: a new ledger that starts with another's records, and is then resumed. */
#include "cli/commands/command.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/config/model.h"
#include "cli/ledger/runs.h"
#include "cli/session/resume.h"
#include "cli/stage/stage.h"
#include "common/io.h"

struct fork {
	char *run, *path;
	int fd;
	int64_t at;
	struct chain chain;
	struct error failure;
};

/* Only the header changes, so every record keeps its `seq`. */
static void copy_record(void *context, json_t *record)
{
	struct fork *fork = context;
	autojson json_t *copy = json_copy(record);
	autobuf struct buf encoded = { 0 };

	if (get_int(record, "seq", 0) > fork->at || *fork->failure.text)
		return;
	if (get_int(record, "seq", 0) == 0) {
		ledger_begin(&fork->chain, &encoded);
		map_put(copy, "parent", get_ref(record, "run"));
		map_put(copy, "run", val_str(fork->run));
		map_put(copy, "forked_at", val_int(fork->at));
	}
	if (ledger_encode(&fork->chain, copy, &encoded, &fork->failure) == 0 &&
	    write_all(fork->fd, encoded.data, encoded.len) < 0)
		error_set(&fork->failure, "cannot write %s: %m", fork->path);
}

static int choose_point(struct fork *fork, json_t *options, struct error *err)
{
	autoview struct ledger_view parent = { 0 };

	try(ledger_view_open(&parent, get_str(options, OPTION_RESUMED), LEDGER_FOR_READ, err));
	fork->at = get_int(options, "at", parent.reader.chain.records - 1);
	if (!streq(get_str(parent.header, "mode"), "agent"))
		return fail(err, -EINVAL, "only a run of EZAF's own agent can be forked");
	if (fork->at >= parent.reader.chain.records)
		return fail(err, -EINVAL,
			    "its last record is %" PRId64 ". `ezaf trace` shows their numbers",
			    parent.reader.chain.records - 1);
	return model_has_key(options) ? 0 : model_choose(&(struct model){ 0 }, options, err);
}

static int copy_run(struct fork *fork, json_t *options, struct error *err)
{
	autoview struct ledger_view parent = { copy_record, fork };

	try(ledger_view_open(&parent, get_str(options, OPTION_RESUMED), LEDGER_FOR_READ, err));
	if (*fork->failure.text)
		return fail(err, -EIO, "%s", fork->failure.text);
	try(stage_fork(get_str(parent.header, "run"), fork->run, err));
	log_line("run %s forks %s after record %" PRId64
		 ". Files are not rewound: they are as that run left them",
		 fork->run, get_str(parent.header, "run"), fork->at);
	return 0;
}

static int make_fork(struct ledger_view *view, json_t *options, struct error *err)
{
	autofree char *run = run_id_new(), *path = get_str(options, "ledger")
							   ? xstrdup(get_str(options, "ledger"))
							   : NULL;
	struct fork fork = { run };

	try(choose_point(&fork, options, err));
	fork.fd = try(ledger_create(run, &path, err));
	fork.path = path;

	int r = copy_run(&fork, options, err);
	close(fork.fd);
	if (r < 0)
		unlink(path);
	return r < 0 ? r : ledger_view_open(view, path, LEDGER_FOR_WRITE, err);
}

int command_fork(json_t *options)
{
	static struct ledger_view view;
	struct error err;
	int r = make_fork(&view, options, &err);

	if (r == 0)
		return resume_run(&view, options);
	log_line("%s", err.text);
	return r == -EINVAL || r == -ENOKEY ? EXIT_USAGE : EXIT_FAILED;
}
