#include "cli/describe.h"

#include <inttypes.h>

static void add_word(struct buf *out, const char *word)
{
	if (*word && !word[strcspn(word, " \t\n\"'\\$`;&|<>()*?#")]) {
		buf_printf(out, " %s", word);
		return;
	}
	buf_puts(out, " '");
	for (; *word; word++)
		buf_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	buf_puts(out, "'");
}

void describe_request(struct buf *out, json_t *record)
{
	json_t *args = json_object_get(record, "args");
	const char *effect = get_str(record, "effect") ?: "?";
	const char *object = get_str(args, "command") ?: get_str(args, "path") ?: get_str(args, "url");

	buf_puts(out, streq(effect, "shell.run") ? "$" : after_prefix(effect, "fs.") ?: effect);
	if (object)
		buf_printf(out, " %s", object);
	FOR_ITEMS(word, json_object_get(args, "argv"))
		add_word(out, json_string_value(word) ?: "?");
}

void describe_result(struct buf *out, json_t *record)
{
	json_t *value = json_object_get(record, "value"), *usage = json_object_get(value, "usage");
	const char *status = get_str(record, "status") ?: "?";

	if (!streq(status, "ok"))
		buf_printf(out, "%s: %s", status, get_str(record, "reason") ?: "");
	else if (json_object_get(value, "exit_code"))
		buf_printf(out, "exit %" PRId64, get_int(value, "exit_code", 0));
	else if (usage)
		buf_printf(out, "%s, %" PRId64 " tokens in, %" PRId64 " out",
			   get_str(value, "finish") ?: "?", get_int(usage, "input_tokens", 0),
			   get_int(usage, "output_tokens", 0));
	else
		buf_puts(out, "ok");
	if (get_str(value, "hint"))
		buf_printf(out, " (%s)", get_str(value, "hint"));
}

void describe_denial(struct buf *out, json_t *record)
{
	const char *destination = get_str(record, "destination");

	buf_printf(out, "the jail's %s layer denied ", get_str(record, "layer") ?: "?");
	if (get_int(record, "dropped", 0) > 0)
		buf_printf(out, "%" PRId64 " more calls", get_int(record, "dropped", 0));
	else if (destination)
		buf_printf(out,
			   "%s to %s. It has no network; --ro PATH mounts what was fetched outside",
			   get_str(record, "syscall") ?: "?", destination);
	else
		buf_printf(out, "%s. No flag allows that", get_str(record, "syscall") ?: "?");
}

void describe_leak(struct buf *out, json_t *record)
{
	buf_printf(out, "the secret %s appeared in %s (%s), and was redacted from the ledger",
		   get_str(record, "label") ?: "?", get_str(record, "stream") ?: "?",
		   get_str(record, "encoding") ?: "?");
}

static void add_count(struct buf *out, int64_t count, const char *one, const char *many)
{
	if (count > 0)
		buf_printf(out, ", %" PRId64 " %s", count, count == 1 ? one : many);
}

void describe_totals(struct buf *out, json_t *record)
{
	json_t *totals = json_object_get(record, "totals");

	buf_printf(out, "%s in %.1f s", get_str(record, "outcome") ?: "?",
		   (double)get_int(totals, "duration_ms", 0) / 1000);
	add_count(out, get_int(totals, "effects", 0), "effect", "effects");
	add_count(out, (int64_t)json_array_size(json_object_get(record, "changes")), "file changed",
		  "files changed");
	add_count(out, get_int(totals, "input_tokens", 0), "token in", "tokens in");
	add_count(out, get_int(totals, "output_tokens", 0), "out", "out");
	add_count(out, get_int(totals, "denied", 0) + get_int(totals, "denials", 0), "denial",
		  "denials");
	add_count(out, get_int(totals, "leaks", 0), "leak", "leaks");
}
