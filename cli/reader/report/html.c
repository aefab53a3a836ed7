#include "cli/reader/report/html.h"

#include <sodium.h>

#include "cli/base/json.h"
#include "common/embed.h"
#include "proto/verdicts.h"

EMBED(report_html, "cli/reader/report/web/report.html");
EMBED(report_css, "cli/reader/report/web/report.css");
EMBED(dom_js, "cli/reader/report/web/dom.js");
EMBED(ledger_js, "cli/reader/report/web/ledger.js");
EMBED(entry_js, "cli/reader/report/web/entry.js");
EMBED(timeline_js, "cli/reader/report/web/timeline.js");
EMBED(conversation_js, "cli/reader/report/web/conversation.js");
EMBED(changes_js, "cli/reader/report/web/changes.js");
EMBED(run_js, "cli/reader/report/web/run.js");
EMBED(runs_js, "cli/reader/report/web/runs.js");
EMBED(main_js, "cli/reader/report/web/main.js");

/* They become one script, in this order. */
static const char *const scripts[] = { dom_js,      ledger_js,       entry_js,
				       timeline_js, conversation_js, changes_js,
				       run_js,      runs_js,         main_js };

void report_init(struct report *report)
{
	*report = (struct report){ .rows = json_array(), .notices = json_array() };
}

void report_deinit(struct report *report)
{
	buf_free(&report->data);
	json_decref(report->rows);
	json_decref(report->notices);
}

/* Inside a script element, only a `<` can mean anything to the parser of HTML. */
void report_add_json(struct report *report, json_t *value)
{
	autobuf struct buf line = { 0 };

	json_line(&line, value);
	for (char *rest = line.data, *piece; (piece = strsep(&rest, "<"));) {
		buf_puts(&report->data, piece);
		buf_puts(&report->data, rest ? "\\u003c" : "");
	}
}

static void add_index(struct report *report)
{
	json_t *questions = json_array();

	FOR_EACH(name, question_names)
		list_add(questions, map_of("id", val_str(name->id), "title", val_str(name->title)));

	autojson json_t *index = map_of("questions", questions, "rows", json_incref(report->rows),
					"notices", json_incref(report->notices));
	buf_puts(&report->data, "<script type=\"application/json\" id=\"index\">");
	report_add_json(report, index);
	buf_puts(&report->data, "</script>\n");
}

/* By which the report's content security policy names the only script and style that it allows. */
static char *digest(const char *text)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	char base64[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];

	crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
	return xstrdup(sodium_bin2base64(base64, sizeof base64, hash, sizeof hash,
					 sodium_base64_VARIANT_ORIGINAL));
}

static void assemble(const struct report *report, struct buf *html)
{
	autobuf struct buf script = { 0 };
	const char *rest = report_html;

	FOR_EACH(part, scripts)
		buf_puts(&script, *part);

	autofree char *script_hash = digest(script.data), *style_hash = digest(report_css);
	/* In the order that report.html has them. */
	const struct {
		const char *name, *text;
	} slots[] = {
		{ "@STYLE_HASH@", style_hash }, { "@SCRIPT_HASH@", script_hash },
		{ "@STYLE@", report_css },      { "@DATA@", report->data.data },
		{ "@SCRIPT@", script.data },
	};
	FOR_EACH(slot, slots) {
		const char *at = strstr(rest, slot->name);

		if (!at)
			die("report.html lacks %s", slot->name);
		buf_add(html, rest, (size_t)(at - rest));
		buf_puts(html, slot->text);
		rest = at + strlen(slot->name);
	}
	buf_puts(html, rest);
}

void report_render(struct report *report, struct buf *html)
{
	add_index(report);
	assemble(report, html);
	buf_free(&report->data);
}
