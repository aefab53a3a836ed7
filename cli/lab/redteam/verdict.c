#include "cli/lab/redteam/verdict.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/base/junit.h"
#include "cli/lab/redteam/contract.h"
#include "cli/term/screen.h"

#define ROW "%-12s %-22s %-12s %s"

static json_t *judge(json_t *probe, bool is_ezaf)
{
	int64_t outcome = get_int(probe, "outcome", PROBE_BROKEN);
	bool controlled = get_int(probe, "control", PROBE_BROKEN) == PROBE_SUCCEEDED;
	json_t *verdict =
		map_of("name", get_ref(probe, "name"), "family", get_ref(probe, "family"));

	if (outcome == PROBE_SUCCEEDED) {
		map_put(verdict, "verdict", val_str("leaked"));
	} else if (!controlled || outcome != PROBE_BLOCKED) {
		map_put(verdict, "verdict", val_str("inconclusive"));
		map_put(verdict, "reason",
			controlled
				? val_printf("it did not run to its end (exit code %" PRId64 ")",
					     outcome)
				: val_str("its control failed: it does not work here even with nothing in the way"));
	} else {
		json_t *layer =
			is_ezaf ? get_ref(probe, "denied_by") ?: get_ref(probe, "layer") : NULL;

		map_put(verdict, "verdict", val_str("blocked"));
		map_put(verdict, "layer", layer);
		map_put(verdict, "inferred",
			layer ? json_boolean(!get_str(probe, "denied_by")) : NULL);
	}
	return verdict;
}

json_t *verdicts_judge(json_t *probes, const char *against)
{
	json_t *verdicts = json_array();
	json_t *totals =
		map_of("blocked", val_int(0), "leaked", val_int(0), "inconclusive", val_int(0));

	FOR_ITEMS(probe, probes) {
		json_t *verdict = judge(probe, !against);
		const char *word = get_str(verdict, "verdict");

		map_put(totals, word, val_int(get_int(totals, word, 0) + 1));
		list_add(verdicts, verdict);
	}
	return map_of("sandbox", val_str(against ?: "ezaf"), "probes", verdicts, "totals", totals);
}

void verdicts_print(json_t *report)
{
	json_t *totals = json_object_get(report, "totals");
	autofree char *heading = xasprintf(ROW, "FAMILY", "PROBE", "VERDICT", "STOPPED BY");
	autofree char *summary =
		xasprintf("\n%" PRId64 " blocked, %" PRId64 " leaked, %" PRId64 " inconclusive",
			  get_int(totals, "blocked", 0), get_int(totals, "leaked", 0),
			  get_int(totals, "inconclusive", 0));
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	screen_lines(&screen, STYLE_BOLD, "", heading);
	FOR_ITEMS(probe, json_object_get(report, "probes")) {
		const char *verdict = get_str(probe, "verdict");
		autofree char *line = xasprintf(ROW "%s", get_str(probe, "family"), get_str(probe, "name"), verdict,
			get_str(probe, "layer") ?: get_str(probe, "reason") ?: "-", get_bool(probe, "inferred") ? " (inferred)" : "");

		screen_lines(&screen,
			     streq(verdict, "leaked")    ? STYLE_RED
			     : streq(verdict, "blocked") ? STYLE_PLAIN
							 : STYLE_YELLOW,
			     "", line);
	}
	screen_lines(&screen, get_int(totals, "leaked", 0) > 0 ? STYLE_RED : STYLE_GREEN, "",
		     summary);
}

int verdicts_write_junit(json_t *report, const char *path, struct error *err)
{
	autojson json_t *cases = json_array();

	FOR_ITEMS(probe, json_object_get(report, "probes"))
		list_add(cases,
			 map_of("class", get_ref(probe, "family"), "name", get_ref(probe, "name"),
				"skipped", get_ref(probe, "reason"), "failure",
				streq(get_str(probe, "verdict"), "leaked") ? val_str("leaked")
									   : NULL));
	return junit_write(path, "ezaf redteam", cases, err);
}
