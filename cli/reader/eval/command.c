/* `ezaf eval`. */
#include "cli/base/exit_code.h"

#include <unistd.h>

#include "cli/base/json.h"
#include "cli/base/junit.h"
#include "cli/config/expect.h"
#include "cli/config/options.h"
#include "cli/reader/commands.h"
#include "cli/reader/eval/grade.h"
#include "cli/term/screen.h"

#define EVIDENCE_SHOWN 8

static void print_table(json_t *verdicts, const char *title)
{
	struct screen screen;

	screen_init(&screen, STDOUT_FILENO);
	screen_lines(&screen, STYLE_BOLD, "", title ?: "");
	FOR_EACH(name, question_names) {
		json_t *answer = json_object_get(verdicts, name->id),
		       *evidence = json_object_get(answer, "evidence");
		const char *verdict = get_str(answer, "verdict");
		autofree char *head = xasprintf("%s  %-8s %s", name->id, verdict, name->title);
		autobuf struct buf why = { 0 };

		buf_puts(&why, get_str(answer, "reason"));
		FOR_ITEMS(seq, evidence)
			if (seq_at < EVIDENCE_SHOWN)
				buf_printf(&why, "%s%lld", seq_at > 0 ? ", " : " [records ",
					   json_integer_value(seq));
		buf_puts(&why, json_array_size(evidence) > EVIDENCE_SHOWN ? ", ...]"
			       : json_array_size(evidence) > 0            ? "]"
									  : "");
		screen_lines(&screen,
			     streq(verdict, "pass")   ? STYLE_GREEN
			     : streq(verdict, "fail") ? STYLE_RED
						      : STYLE_YELLOW,
			     "", head);
		screen_lines(&screen, STYLE_DIM, "             ", why.data);
	}
}

/* Returns whether it passed. */
static bool grade_one(const char *run, json_t *expect, struct options *options, json_t *cases)
{
	autojson json_t *verdicts = NULL;
	struct error err;
	int r = grade_run(run, expect, &verdicts, &err);

	if (r != 0)
		log_line("%s%s", err.text,
			 r > 0 ? ". It is graded as far as it is sound, and passes nothing" : "");
	if (r < 0)
		return false;
	verdicts_to_cases(verdicts, run ?: "latest", cases);
	if (options->json)
		json_print(verdicts);
	else if (!streq(get_str(options->map, "junit"), "-"))
		print_table(verdicts, options_operand(options, 1) ? run : NULL);
	return verdicts_count(verdicts, "fail") == 0 &&
	       (!get_bool(options->map, "strict") || verdicts_count(verdicts, "unknown") == 0);
}

int command_eval(struct options *options)
{
	autojson json_t *expect = json_object(), *cases = json_array();
	const char *junit = get_str(options->map, "junit");
	bool passed = true;
	struct error err;

	if (expect_load(options->expect, expect, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_USAGE;
	}
	for (size_t i = 0; i == 0 || options_operand(options, i); i++)
		passed &= grade_one(options_operand(options, i), expect, options, cases);
	if (junit && junit_write(junit, "ezaf eval", cases, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return passed ? EXIT_DONE : EXIT_FAILED;
}
