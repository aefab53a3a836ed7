#include "router/reopen.h"

#include <unistd.h>

#include "router/effect.h"

/* Keeps in `open`, by id, the fields that name each effect that has no result yet. */
static void track(json_t *open, json_t *record)
{
	const char *type = get_str(record, "type"), *id = get_str(record, "id") ?: "";

	if (streq(type, "request"))
		map_put(open, id,
			map_of("id", val_str(id), "effect", get_ref(record, "effect"), "request",
			       get_ref(record, "seq")));
	else if (streq(type, "decision") && get_str(record, "handler"))
		map_put(json_object_get(open, id), "started", json_true());
	else if (streq(type, "result"))
		json_object_del(open, id);
}

static int fold(struct run *run, struct ledger_reader *reader, json_t *open, struct error *err)
{
	for (json_t *next; try(ledger_read(reader, &next, err)) > 0;) {
		autojson json_t *record = next;

		if (reader->chain.records == 1 && !streq(get_str(record, "run"), run->id))
			return fail(err, -EINVAL, "it is the ledger of another run");
		track(open, record);
		run->turn += streq(get_str(record, "type"), "turn");
		journal_recall(run, record);
	}
	return reader->chain.records > 0 ? 0 : fail(err, -EINVAL, "it has no header");
}

/* Its request and decision were written first, so without them an effect cannot have started. */
static void settle(struct run *run, json_t *open)
{
	const char *id;
	json_t *about;

	json_object_foreach(open, id, about) {
		json_t *result =
			json_object_del(about, "started") == 0
				? result_failure("unknown",
						 "the run was cut off while this was under "
						 "way, so it may or may not have happened")
				: result_not_started();

		journal_write(run, "result", about, result);
	}
}

int reopen_ledger(struct run *run, int fd, struct error *err)
{
	autoclose int owned = fd;
	autofile FILE *file = ledger_stream(&owned);
	autojson json_t *open = json_object();
	struct ledger_reader reader;

	if (lseek(fd, 0, SEEK_SET) < 0)
		return fail(err, -errno, "cannot read the ledger: %m");
	if (ledger_read_begin(&reader, file, err) < 0 || fold(run, &reader, open, err) < 0)
		return fail_while(err, -EBADMSG, "cannot resume from this ledger");
	if (reader.torn && ftruncate(fd, reader.sound) < 0)
		return fail(err, -errno, "cannot drop the ledger's torn tail: %m");
	run->chain = reader.chain;
	run->ledger = steal_fd(owned);
	/* The time since the crash was not the run's. */
	run->tally.clock_ms = 0;
	settle(run, open);
	return 0;
}
