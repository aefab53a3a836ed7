/* `ezaf diff`: the patch on stdout, and all else on stderr. */
#include <unistd.h>

#include "cli/base/json.h"
#include "cli/config/options.h"
#include "cli/stage/gate.h"
#include "cli/stage/operations.h"
#include "cli/stage/patch.h"
#include "cli/stage/review.h"
#include "cli/term/screen.h"
#include "common/io.h"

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

int diff_main(const struct stage_order *order, json_t *answer, struct error *err)
{
	autogate struct gate gate = GATE_CLOSED;
	autobuf struct buf patch = { 0 }, shown = { 0 };
	bool json = options_read(order->options).json;
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	try(gate_open_operands(&gate, order, err));
	/* Where the workspace has gone, the changes can still be seen. */
	try(gate_examine(&gate, access(gate.workspace, F_OK) == 0, err));
	try(patch_make(&gate.changes, &gate.secrets, json || !screen.terminal, &patch, err));
	if (json) {
		map_put(gate.review.map, "patch", map_of("text", val_buf(&patch)));
		json_line(&shown, gate.review.map);
	} else if (screen.terminal) {
		patch_present(&patch, screen.colour, &shown);
	}

	const struct buf *out = json || screen.terminal ? &shown : &patch;
	int r = write_all(STDOUT_FILENO, out->data, out->len);
	if (r < 0 && r != -EPIPE)
		return fail(err, r, "cannot write the diff: %s", strerror(-r));
	if (!json)
		explain(&gate);
	return 0;
}
