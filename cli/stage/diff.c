/* `ezaf diff`: the patch on stdout, and all else on stderr. */
#include "cli/stage/diff.h"

#include <unistd.h>

#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/stage/operations.h"
#include "cli/stage/patch.h"
#include "cli/stage/review.h"
#include "cli/stage/stat.h"
#include "cli/term/screen.h"
#include "common/ci_log.h"
#include "common/io.h"
#include "proto/change_flags.h"

static void explain(const struct gate *gate)
{
	autofree char *count = review_count(&gate->review);
	autobuf struct buf lines = { 0 };

	review_list(&gate->review, false, &lines);
	review_warnings(&gate->review, &lines);
	review_refusals(&gate->review, &lines);
	gate_say(&lines);
	if (changes_empty(&gate->changes))
		log_line("run %s has nothing to release", gate->run);
	else
		log_line("run %s has %s for %s, artifact %s", gate->run, count, gate->workspace,
			 gate->review.artifact);
}

int diff_make(struct gate *gate, const struct stage_order *order, struct buf *out,
	      struct error *err)
{
	autobuf struct buf patch = { 0 };
	bool json = options_read(order->options).json, stat = diff_flags_read(order->options).stat;
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	if (!stat)
		try(patch_make(&gate->changes, &gate->secrets, json || !screen.terminal, &patch,
			       err));
	else if (!json)
		stat_make(gate, &patch);
	if (json) {
		map_put(gate->review.map, "patch", stat ? NULL : map_of("text", val_buf(&patch)));
		json_line(out, gate->review.map);
	} else if (screen.terminal) {
		patch_present(&patch, screen.colour && !stat, out);
	} else {
		*out = steal_as(patch, *out);
	}
	return 0;
}

int diff_write(const struct buf *text, struct error *err)
{
	autobuf struct buf escaped = { 0 };
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	if (screen.terminal) {
		ci_escape(&escaped, buf_str(text), text->len);
		text = &escaped;
	} else if (ci_escape_output(STDOUT_FILENO, buf_str(text), text->len, &escaped) &&
		   escaped.len != text->len) {
		/* Behind a margin, so that nothing applies a patch that is no longer exact. */
		screen_lines(&screen, STYLE_PLAIN, "| ", escaped.data);
		return 0;
	}

	int r = write_all(STDOUT_FILENO, text->data, text->len);
	return r < 0 && r != -EPIPE ? fail(err, r, "cannot write the diff: %s", strerror(-r)) : 0;
}

int diff_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf text = { 0 };

	try(gate_open_operands(&gate, order, err));
	/* Where the workspace has gone, the changes can still be seen. */
	try(gate_examine(&gate, access(gate.workspace, F_OK) == 0, err));
	try(diff_make(&gate, order, &text, err));
	try(diff_write(&text, err));
	if (!options_read(order->options).json)
		explain(&gate);
	return 0;
}
