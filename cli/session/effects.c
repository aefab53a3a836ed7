#include "cli/session/effects.h"
#include "cli/base/exit_code.h"
#include "cli/session/summary.h"

int effects_run(struct options *options, struct ledger_view *resumes)
{
	static const struct agent_program bridge_program = { "effects", .has_stdio = true };
	static const struct session_ops ops = { .record = report_record };
	static struct session session;
	static struct model model;
	struct error err;
	int r = model_choose(&model, options, &err);

	if (r < 0 && r != -ENOKEY) {
		log_line("%s", err.text);
		return EXIT_USAGE;
	}
	session = (struct session){ options,
				    "effects",
				    .model = r == 0 ? &model : NULL,
				    .agent = &bridge_program,
				    .ops = &ops,
				    .resumes = resumes };

	json_t *yield =
		session_open(&session) == 0 ? session_await(&session, &session.yield) : NULL;
	bool done = streq(get_str(yield, "outcome"), "done");
	if (get_str(yield, "reason"))
		log_line("%s", get_str(yield, "reason"));
	session_end(&session, done ? "done" : "failed", get_str(yield, "reason"));
	return report_end(&session, true, done ? EXIT_DONE : EXIT_FAILED, EXIT_FAILED);
}
