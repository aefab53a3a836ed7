#include "cli/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/runs/ledgers.h"
#include "common/io.h"
#include "common/path.h"
#include "proto/effect.h"

/* After `ezaf` is killed, its router still needs a moment to end the run. */
#define LOCK_TRIES 200
#define LOCK_PAUSE_US 10000

void history_forget_approvals(struct history *history)
{
	json_object_clear(history->answers);
	json_array_clear(history->granted);
}

/* An answer is for the request that waited, and the user has now said something else. */
static void on_turn(struct history *history, json_t *record)
{
	json_object_clear(history->answers);
}

static void on_start(struct history *history, json_t *record)
{
	val_replace(&history->settings, record);
	val_replace(&history->end, NULL);
	json_object_clear(history->open);
	if (get_bool(record, "adopted"))
		history_forget_approvals(history);
}

static void on_end(struct history *history, json_t *record)
{
	val_replace(&history->end, record);
}

static void on_grant(struct history *history, json_t *record)
{
	history->had_setup = true;
}

static void on_request(struct history *history, json_t *record)
{
	map_put(history->open, get_str(record, "id") ?: "",
		map_of("effect", get_ref(record, "effect"), "args", get_ref(record, "args")));
}

static void on_decision(struct history *history, json_t *record)
{
	json_t *request = json_object_get(history->open, get_str(record, "id"));

	map_put(request, "args", get_ref(record, "args"));
	json_object_del(request, "hash");
	if (streq(get_str(record, "action"), "ask"))
		map_put(request, "hash", get_ref(record, "hash"));
	else if (streq(get_str(record, "effect"), "user.ask") && get_str(record, "handler"))
		map_put(request, "hash", hash_of(request));
	if (get_str(record, "approver"))
		json_object_del(history->answers, get_str(record, "hash"));
	if (streq(get_str(record, "scope"), "run") && !streq(get_str(record, "action"), "deny"))
		list_add(history->granted, get_ref(record, "subject"));
}

static void on_result(struct history *history, json_t *record)
{
	json_t *request = json_object_get(history->open, get_str(record, "id"));

	if (streq(get_str(record, "code"), NOT_STARTED))
		return;
	json_object_del(history->answers, get_str(request, "hash"));
	json_object_del(history->open, get_str(record, "id"));
}

static void on_approval(struct history *history, json_t *record)
{
	/* One that a fork has copied is its parent's to use. */
	if (get_int(record, "seq", 0) > get_int(history->header, "forked_at", -1))
		map_put(history->answers, get_str(record, "hash") ?: "", json_incref(record));
}

static void take(struct history *history, json_t *record)
{
	static const struct {
		const char *type;
		void (*take)(struct history *, json_t *);
	} takers[] = {
		{ "header", on_start },    { "resume", on_start },      { "end", on_end },
		{ "request", on_request }, { "decision", on_decision }, { "result", on_result },
		{ "grant", on_grant },     { "approval", on_approval }, { "turn", on_turn },
	};

	history->header = history->header ?: json_incref(record);
	tally_record(&history->tally, record);
	FOR_EACH(taker, takers)
		if (streq(taker->type, get_str(record, "type")))
			taker->take(history, record);
	if (history->visit)
		history->visit(history->context, record);
}

static int read_records(struct history *history, struct error *err)
{
	autofile FILE *file = fdopen(fcntl(history->fd, F_DUPFD_CLOEXEC, 0), "r");

	if (!file)
		return fail(err, -errno, "cannot read it: %m");
	try(ledger_read_begin(&history->reader, file, err));
	for (json_t *record; try(ledger_read(&history->reader, &record, err)) > 0;
	     json_decref(record))
		take(history, record);
	if (!run_id_valid(get_str(history->header, "run")) ||
	    !get_str(history->settings, "workspace"))
		return fail(err, -ENODATA, "it has no header, so the run never began");
	return 0;
}

static int lock(struct history *history, enum history_access access, struct error *err)
{
	if (access == HISTORY_READ) {
		history->running =
			flock(history->fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
		flock(history->fd, LOCK_UN);
		return 0;
	}
	for (int tries = 0; flock(history->fd, LOCK_EX | LOCK_NB) < 0; usleep(LOCK_PAUSE_US))
		if (errno != EWOULDBLOCK || ++tries == LOCK_TRIES)
			return fail(
				err, -EBUSY,
				"%s is in use: its run is still going. Wait for it, or park it with SIGTERM",
				history->path);
	return 0;
}

int history_open(struct history *history, const char *run, enum history_access access,
		 struct error *err)
{
	*history = (struct history){
		history->visit,        history->context,         .fd = -1,
		.open = json_object(), .answers = json_object(), .granted = json_array()
	};
	try(ledger_find(run, &history->path, err));
	history->fd = open(history->path,
			   (access == HISTORY_WRITE ? O_RDWR | O_APPEND : O_RDONLY) | O_CLOEXEC);
	if (history->fd < 0)
		return fail(err, -errno, "cannot open %s: %m. Give a run's id or a ledger's path",
			    history->path);
	try(lock(history, access, err));

	int r = read_records(history, err);
	return r < 0 ? fail_while(err, r, "%s", history->path) : 0;
}

void history_close(struct history *history)
{
	json_t *const values[] = { history->header,      history->settings, history->end,
				   history->open,        history->answers,  history->granted,
				   history->tally.totals };

	FOR_EACH(value, values)
		json_decref(*value);
	if (history->path)
		closep(&history->fd);
	free(history->path);
	*history = (struct history){ 0 };
}

int history_append(struct history *history, const char *type, json_t *fields, struct error *err)
{
	struct ledger_reader *reader = &history->reader;
	autojson json_t *record = ledger_record(&reader->chain, type);
	autobuf struct buf encoded = { 0 };
	struct chain chain = reader->chain;

	json_object_update_missing_new(record, fields);
	try(ledger_encode(&chain, record, &encoded, err));
	if (ftruncate(history->fd, reader->sound) < 0 ||
	    write_all(history->fd, encoded.data, encoded.len) < 0 || fdatasync(history->fd) < 0)
		return fail(err, -errno, "cannot write to %s: %m", history->path);
	reader->chain = chain;
	reader->sound += (off_t)encoded.len;
	reader->torn = false;
	take(history, record);
	return 0;
}

json_t *history_waiting(const struct history *history)
{
	json_t *waiting = json_array(), *request;
	const char *id;

	json_object_foreach(history->open, id, request)
		if (get_str(request, "hash") &&
		    !json_object_get(history->answers, get_str(request, "hash")))
			list_add(waiting, json_incref(request));
	return waiting;
}

const char *history_state(const struct history *history)
{
	return history->running ? "running" : get_str(history->end, "outcome") ?: "killed";
}

int history_check_whole(const struct history *history, const char *head, struct error *err)
{
	autojson json_t *found = hash_value(history->reader.chain.head);

	if (history->reader.torn || !history->end)
		return fail(
			err, -ENODATA, "%s %s", history->path,
			history->reader.torn
				? "stops inside a record"
				: "has no end record: the run is still going or was killed, or the file was cut");
	if (head && !streq(head, json_string_value(found)))
		return fail(err, -EBADMSG, "%s is not as its parent recorded it", history->path);
	return 0;
}

char *history_find_delegate(const char *parents_path, const char *id)
{
	autofree char *real = xrealpath(parents_path), *folder = path_parent(real ?: "/");
	autofree char *beside = xasprintf("%s/%s.ledger", folder, id);

	return access(beside, F_OK) == 0 ? steal(beside) : ledger_of(id);
}

bool is_ledger(const char *path)
{
	struct stat info;
	autofile FILE *file =
		stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
	struct ledger_reader reader;
	struct error unused;

	return file && ledger_read_begin(&reader, file, &unused) == 0;
}

void history_count_model(json_t *calls, json_t *record)
{
	const char *model = get_str(json_object_get(record, "args"), "model");

	if (model && streq(get_str(record, "type"), "request") &&
	    streq(get_str(record, "effect"), "model.complete"))
		map_put(calls, model, val_int(get_int(calls, model, 0) + 1));
}

json_t *history_model_called(const struct history *history, json_t *calls)
{
	const char *given = get_str(history->settings, "model"), *most = NULL, *name;
	json_t *count;

	json_object_foreach(calls, name, count)
		if (!most || json_integer_value(count) >= get_int(calls, most, 0))
			most = name;
	return given && most ? val_printf("%.*s/%s", (int)strcspn(given, "/"), given, most) : NULL;
}
