#include "router/service/archive.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "router/peer.h"
#include "router/run.h"

#define SUFFIX ".ledger"
#define PART_MAX (4 * MiB)
#define LISTED_MAX 100000

int archive_open(struct router *router, const char *user, const char *run, int flags)
{
	autofree char *path = xasprintf("%s/%s" SUFFIX, router->service ? user : ".", run);

	if (router->service && flags & O_CREAT)
		mkdirat(router->ledger_dir, user, 0700);

	int fd = openat(router->ledger_dir, path,
			flags | (flags & O_CREAT ? O_EXCL : 0) | O_APPEND | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : fd;
}

static int list(struct peer *user, const char *start, json_t *reply, struct error *err)
{
	int fd = openat(user->router->ledger_dir, user->name, O_DIRECTORY | O_CLOEXEC);
	autodir DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	json_t *sizes = json_object();
	struct stat info;

	map_put(reply, "sizes", sizes);
	if (!dir && errno != ENOENT)
		return fail(err, -EIO, "cannot list the ledgers: %m");
	for (struct dirent *entry;
	     dir && json_object_size(sizes) < LISTED_MAX && (entry = readdir(dir));) {
		autofree char *run = xstrndup(entry->d_name, strcspn(entry->d_name, "."));

		if (run_id_valid(run) && after_prefix(run, start) &&
		    fstatat(fd, entry->d_name, &info, 0) == 0)
			map_put(sizes, run, val_int(info.st_size));
	}
	return 0;
}

static int read_part(struct peer *user, const char *run, int64_t offset, json_t *reply,
		     struct error *err)
{
	autoclose int fd = archive_open(user->router, user->name, run, O_RDONLY);
	autofree char *part = xmalloc(PART_MAX);
	ssize_t len = fd < 0 ? -1 : pread(fd, part, PART_MAX, offset);

	if (len < 0 && fd != -ENOENT)
		return fail(err, -EIO, "cannot read it: %m");
	map_put(reply, "text", val_bytes(part, (size_t)MAX(len, 0)));
	return 0;
}

static int find_end(int fd, struct ledger_reader *reader, struct error *err)
{
	autofile FILE *file = ledger_stream(&fd);

	try(ledger_read_begin(reader, file, err));
	for (json_t *record; try(ledger_read(reader, &record, err)) > 0;)
		json_decref(record);
	return ftruncate(fd, reader->sound) < 0 ? fail(err, -errno, "cannot write it: %m") : 0;
}

/* The last record that a new ledger says it has from another, or -1 if it does not say so. */
static int64_t fork_point(const struct peer *user, const char *run, json_t *records)
{
	struct record first = record_read(json_array_get(records, 0));
	const struct header_record *header = &first.header;

	return first.type == RECORD_HEADER && streq(header->run, run) &&
			       (!header->user || streq(header->user, user->name)) &&
			       header->forked_at < (int64_t)json_array_size(records)
		       ? header->forked_at
		       : -1;
}

/* What the user does between the parts of a run; or the start of a fork, which says how much of it
 * is the user's word. */
static int append(struct peer *user, const char *run, json_t *records, struct error *err)
{
	static const char *const users_own[] = { "approval", "release", "leak", NULL };
	int64_t copied = fork_point(user, run, records);
	autoclose int fd = copied < 0 ? archive_open(user->router, user->name, run, O_RDWR) : -1;
	autobuf struct buf encoded = { 0 };
	struct ledger_reader reader;

	if ((fd < 0 && copied < 0) || run_find(user->router, run))
		return fail(err, -EBUSY, "it is not this router's, or is still going");
	if (copied >= 0)
		ledger_begin(&reader.chain, &encoded);
	else
		try(find_end(fd, &reader, err));
	FOR_ITEMS(map, records) {
		struct record record = record_read(map);

		if (record.seq != reader.chain.records || !record.type_name ||
		    (reader.chain.records > copied && !in_list(record.type_name, users_own)))
			return fail(err, -EPERM, "it went on without the router");
		try(ledger_encode(&reader.chain, map, &encoded, err));
	}
	if (copied >= 0)
		fd = archive_open(user->router, user->name, run, O_RDWR | O_CREAT);
	return fd < 0 || write_all(fd, encoded.data, encoded.len) < 0
		       ? fail(err, -errno, "cannot write it: %m")
		       : 0;
}

int archive_on_ledger(struct peer *peer, struct run *unused, const struct message *message,
		      struct error *err)
{
	const char *run = message->ledger.run;
	json_t *records = message->ledger.append;

	if (!peer->router->service || (run && !run_id_valid(run)))
		return fail(err, -EINVAL, "only a service keeps ledgers, by the ids of their runs");
	/* A few bytes ask for megabytes, which would wait here. */
	if (channel_backlog(peer->channel) > PART_MAX)
		return fail(err, -ENOBUFS, "it asks for ledgers faster than it reads them");

	json_t *reply = json_object();
	if ((!run      ? list(peer, message->ledger.start ?: "", reply, err)
	     : records ? append(peer, run, records, err)
		       : read_part(peer, run, count_or(message->ledger.offset, 0), reply, err)) < 0)
		map_put(reply, "problem", val_str(err->text));
	peer_send(peer, MSG_LEDGER, "", "", reply);
	return 0;
}
