/* `ezaf export`: a run in another tool's format. */
#include "cli/reader/export/export.h"

#include <unistd.h>

#include "cli/base/exit_code.h"
#include "cli/config/options.h"
#include "cli/ledger/ledger_view.h"
#include "cli/reader/commands.h"
#include "cli/reader/export/atif.h"
#include "common/io.h"

static const struct format {
	const char *name;
	int (*write)(json_t *records, struct buf *out, struct error *err);
	/* Or it reads the ledger itself. What it has written is printed even if it fails. */
	int (*read_and_write)(const char *run, struct buf *out, struct error *err);
} formats[] = {
	{ "asciicast", export_asciicast },
	{ "atif", .read_and_write = export_atif },
};

static void collect(void *records, const struct record *typed)
{
	json_t *record = typed->map;
	list_add(records, json_incref(record));
}

static int export(const struct format *format, const char *run, struct error *err)
{
	autojson json_t *records = json_array();
	autoview struct ledger_view view = { collect, records, .fd = -1 };
	autobuf struct buf out = { 0 };
	int whole = 0;

	if (format->read_and_write) {
		whole = format->read_and_write(run, &out, err);
	} else {
		try(ledger_view_open(&view, run, LEDGER_READ, err));
		try(format->write(records, &out, err));
	}

	int r = write_all(STDOUT_FILENO, out.data, out.len);
	return r < 0 && r != -EPIPE ? fail(err, r, "cannot print it: %s", strerror(-r)) : whole;
}

int command_export(struct options *options)
{
	autobuf struct buf names = { 0 };
	struct error err;

	FOR_EACH(format, formats) {
		buf_printf(&names, "%s%s", names.len > 0 ? ", " : "", format->name);
		if (!streq(format->name, get_str(options->map, "format")))
			continue;
		if (export(format, options_operand(options, 0), &err) == 0)
			return EXIT_DONE;
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	log_line("give --format with one of: %s", names.data);
	return EXIT_USAGE;
}
