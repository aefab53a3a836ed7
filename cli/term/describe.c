#include "cli/term/describe.h"

#include <inttypes.h>

#include "cli/base/json.h"
#include "proto/script.h"

/* The arguments that say what a request is about, in the order that they are shown. */
static const char *const objects[] = { "command",  "argv", "path", "paths",  "method",
				       "url",      "host", "port", "server", "tool",
				       "question", "task", NULL };

void describe_request(struct buf *out, json_t *record)
{
	json_t *args = json_object_get(record, "args");
	const char *effect = get_str(record, "effect") ?: "?";

	buf_puts(out, streq(effect, "shell.run") ? "$" : after_prefix(effect, "fs.") ?: effect);
	for (const char *const *name = objects; *name; name++) {
		json_t *value = json_object_get(args, *name);
		autojson json_t *words =
			json_is_array(value) ? script_of_argv(value) : json_incref(value);

		if (json_is_string(words))
			buf_printf(out, " %s", json_string_value(words));
		else if (json_is_integer(value))
			buf_printf(out, ":%lld", json_integer_value(value));
	}
}

void describe_whole_request(struct buf *out, json_t *record)
{
	static const char *const unshown[] = { "timeout_ms", "max_output", "pty",      "rows",
					       "cols",       "choices",    "messages", "system",
					       "tools",      "after",      NULL };
	json_t *args = json_object_get(record, "args"), *value;
	const char *name;

	if (streq(get_str(record, "effect"), "user.ask"))
		buf_puts(out, get_str(args, "question") ?: "");
	else
		describe_request(out, record);
	buf_puts(out, "\n");
	FOR_ITEMS(choice, json_object_get(args, "choices"))
		buf_printf(out, "%zu. %s\n", choice_at + 1, json_string_value(choice) ?: "?");
	json_object_foreach(args, name, value) {
		if (in_list(name, objects) || in_list(name, unshown))
			continue;
		buf_printf(out, "%s: ", name);
		if (json_is_string(value) &&
		    strlen(json_string_value(value)) == json_string_length(value))
			buf_printf(out, "%s\n", json_string_value(value));
		else
			json_line(out, value);
	}
	if (get_str(record, "reason"))
		buf_printf(out, "(%s)\n", get_str(record, "reason"));
}

void describe_rewrite(struct buf *out, json_t *record)
{
	buf_puts(out, "the policy rewrote it: ");
	describe_request(out, record);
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
		buf_printf(out, "%s to %s. It has no network, but for --setup with --allow-host",
			   get_str(record, "syscall") ?: "?", destination);
	else
		buf_printf(out, "%s. No flag allows that", get_str(record, "syscall") ?: "?");
}

void describe_leak(struct buf *out, json_t *record)
{
	const char *path = get_str(record, "path"), *stream = get_str(record, "stream");

	buf_printf(out, "the secret %s appeared in %s (%s)", get_str(record, "label") ?: "?",
		   path ?: stream ?: "?", get_str(record, "encoding") ?: "?");
	if (!path)
		buf_puts(out, ", and was redacted from the ledger");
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
	add_count(out, get_int(totals, "model_calls", 0), "turn", "turns");
	add_count(out, get_int(totals, "input_tokens", 0), "token in", "tokens in");
	add_count(out, get_int(totals, "output_tokens", 0), "out", "out");
	if (json_object_get(totals, "cost_micro"))
		buf_printf(out, ", cost %.4f", (double)get_int(totals, "cost_micro", 0) / 1e6);
	add_count(out, get_count(totals, "denied") + get_count(totals, "denials"), "denial",
		  "denials");
	add_count(out, get_int(totals, "leaks", 0), "leak", "leaks");
}
