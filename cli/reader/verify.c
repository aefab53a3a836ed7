/* `ezaf verify`. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/reader/commands.h"
#include "cli/reader/file.h"
#include "cli/term/screen.h"

struct check {
	struct ledger_view view;
	const char *expected;
	int64_t found; /* the record whose hash that is, or -1 */
};

static void compare(void *context, const struct record *record)
{
	struct check *check = context;
	autojson json_t *hash = check->expected ? hash_value(check->view.reader.chain.head) : NULL;

	if (hash && strcasecmp(json_string_value(hash), check->expected) == 0)
		check->found = record->seq;
}

static int verify(struct check *check, struct error *err)
{
	autogiven struct given_file file = file_request(READER_RUN, 0, NULL);
	struct ledger_view *view = &check->view;

	try(file_read_ledger(&file, view, err));

	int64_t records = view->reader.chain.records;
	if (view->reader.torn)
		return fail(err, -EBADMSG, "record %" PRId64 " is cut short", records);
	if (!view->end.map)
		return fail(err, -ENODATA,
			    "it is sound as far as record %" PRId64 ", but has no end: the run %s",
			    records - 1,
			    view->running ? "is still going" : "was killed, or the file was cut");
	if (check->expected && check->found < 0)
		return fail(
			err, -ESRCH,
			"no record has that hash: the ledger was rewritten or cut, or is another run's");
	if (check->expected && check->found < records - 1)
		return fail(err, -ESRCH,
			    "that was its head at record %" PRId64
			    ", and it is untouched up to there. "
			    "%" PRId64 " were added since, as a resume or a release does",
			    check->found, records - 1 - check->found);
	return 0;
}

int command_verify(const struct reader_job *job)
{
	static struct check check = { { compare, &check }, .found = -1 };
	const struct chain *chain = &check.view.reader.chain;
	struct screen screen;
	struct error err;

	check.expected = job->head;
	if (check.expected && (strlen(check.expected) != HASH_HEX - 1 ||
			       check.expected[strspn(check.expected, "0123456789abcdefABCDEF")])) {
		log_line("--head takes the %d hex digits that the run printed", HASH_HEX - 1);
		return EXIT_USAGE;
	}

	int r = verify(&check, &err);
	autojson json_t *head = hash_value(chain->head);
	autojson json_t *report = map_of(
		"ok", json_boolean(r == 0), "records", val_int(chain->records), "head",
		json_incref(head), "bad_record", r == -EBADMSG ? val_int(chain->records) : NULL,
		"reason", r < 0 ? val_str(err.text) : NULL);
	autofree char *line = xasprintf("ok: %" PRId64 " records, head %s", chain->records,
					json_string_value(head));

	screen_init(&screen, STDOUT_FILENO);
	if (job->json)
		json_print(report);
	else if (r == 0)
		screen_lines(&screen, STYLE_GREEN, "", line);
	else
		log_line("%s", err.text);
	return r == 0 ? EXIT_DONE : EXIT_FAILED;
}
