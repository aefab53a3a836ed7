#include "cli/reader/report/html.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/embed.h"
#include "cli/base/json.h"
#include "cli/ledger/ledger_view.h"
#include "cli/reader/eval/grade.h"
#include "common/io.h"

EMBED(page_html, "cli/reader/report/web/page.html");
EMBED(page_css, "cli/reader/report/web/page.css");
EMBED(dom_js, "cli/reader/report/web/dom.js");
EMBED(story_js, "cli/reader/report/web/story.js");
EMBED(entry_js, "cli/reader/report/web/entry.js");
EMBED(timeline_js, "cli/reader/report/web/timeline.js");
EMBED(conversation_js, "cli/reader/report/web/conversation.js");
EMBED(changes_js, "cli/reader/report/web/changes.js");
EMBED(run_js, "cli/reader/report/web/run.js");
EMBED(runs_js, "cli/reader/report/web/runs.js");
EMBED(main_js, "cli/reader/report/web/main.js");

/* They become one script, in this order. */
static const char *const scripts[] = { dom_js,     story_js, entry_js, timeline_js, conversation_js,
				       changes_js, run_js,   runs_js,  main_js };

void page_init(struct page *page)
{
	*page = (struct page){ .rows = json_array(), .notices = json_array() };
}

void page_deinit(struct page *page)
{
	buf_free(&page->data);
	json_decref(page->rows);
	json_decref(page->notices);
}

/* Inside a script element, only a `<` can mean anything to the parser of HTML. */
void page_add_json(struct page *page, json_t *value)
{
	autobuf struct buf line = { 0 };

	json_line(&line, value);
	for (char *rest = line.data, *piece; (piece = strsep(&rest, "<"));) {
		buf_puts(&page->data, piece);
		buf_puts(&page->data, rest ? "\\u003c" : "");
	}
}

static void add_index(struct page *page)
{
	json_t *questions = json_array();

	FOR_EACH(name, question_names)
		list_add(questions, map_of("id", val_str(name->id), "title", val_str(name->title)));

	autojson json_t *index = map_of("questions", questions, "rows", json_incref(page->rows),
					"notices", json_incref(page->notices));
	buf_puts(&page->data, "<script type=\"application/json\" id=\"index\">");
	page_add_json(page, index);
	buf_puts(&page->data, "</script>\n");
}

/* By which the page's content security policy names the only script and style that it allows. */
static char *digest(const char *text)
{
	uint8_t hash[crypto_hash_sha256_BYTES];
	char base64[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];

	crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
	return xstrdup(sodium_bin2base64(base64, sizeof base64, hash, sizeof hash,
					 sodium_base64_VARIANT_ORIGINAL));
}

static void assemble(const struct page *page, struct buf *html)
{
	autobuf struct buf script = { 0 };
	const char *rest = page_html;

	FOR_EACH(part, scripts)
		buf_puts(&script, *part);

	autofree char *script_hash = digest(script.data), *style_hash = digest(page_css);
	/* In the order that page.html has them. */
	const struct {
		const char *name, *text;
	} slots[] = {
		{ "@STYLE_HASH@", style_hash }, { "@SCRIPT_HASH@", script_hash },
		{ "@STYLE@", page_css },        { "@DATA@", page->data.data },
		{ "@SCRIPT@", script.data },
	};
	FOR_EACH(slot, slots) {
		const char *at = strstr(rest, slot->name);

		if (!at)
			die("page.html lacks %s", slot->name);
		buf_add(html, rest, (size_t)(at - rest));
		buf_puts(html, slot->text);
		rest = at + strlen(slot->name);
	}
	buf_puts(html, rest);
}

/* What is no plain file, such as /dev/stdout, is written to and not replaced. */
static int save(const char *path, const struct buf *html)
{
	struct stat info;

	if (streq(path, "-"))
		return write_all(STDOUT_FILENO, html->data, html->len);
	if (lstat(path, &info) < 0 || S_ISREG(info.st_mode))
		return replace_file(path, html->data, html->len);

	autoclose int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	return fd < 0 ? -errno : write_all(fd, html->data, html->len);
}

int page_write(struct page *page, const char *path, struct error *err)
{
	autobuf struct buf html = { 0 };

	if (is_ledger(path))
		return fail(err, -EEXIST, "%s is a ledger. Give the page another name", path);
	add_index(page);
	assemble(page, &html);

	int r = save(path, &html);
	if (r < 0 && r != -EPIPE)
		return fail(err, r, "cannot write the page to %s: %s",
			    streq(path, "-") ? "stdout" : path, strerror(-r));
	return 0;
}
