#include "cli/stage/stage.h"

#include "cli/command.h"

int stage_open(struct session *session, json_t *jail, json_t *runner_flags, struct error *err)
{
	if (get_bool(session->options, "stage") || get_str(session->options, "bundle"))
		return fail(err, -ENOSYS, "this build cannot stage");
	return 0;
}

int stage_opened(struct session *session, struct error *err)
{
	return 0;
}

int stage_close(struct session *session, struct error *err)
{
	return 0;
}

void stage_describe(struct session *session, const char *id, json_t *args, struct buf *out)
{
}

json_t *stage_release(struct session *session, const char *id, json_t *args)
{
	return result_failure("error", "this run is not staged");
}

int stage_fork(const char *from, const char *to, struct error *err)
{
	return 0;
}

bool stage_pending(const char *run)
{
	return false;
}

void stage_remove(const char *run)
{
}

int command_diff(json_t *options)
{
	return EXIT_FAILED;
}

int command_release(json_t *options)
{
	return EXIT_FAILED;
}
