#include "cli/stage/parent.h"

#include <unistd.h>

#include "common/io.h"
#include "proto/memfd_value.h"

int parent_ask(enum stage_ask ask, int fd, struct error *err)
{
	struct stage_message message = { ask };

	if (send_with_fds(STAGE_SOCKET_FD, &message, sizeof message, &fd, fd >= 0) < 0 ||
	    receive_with_fds(STAGE_SOCKET_FD, &message, sizeof message, NULL, 0) < 0)
		return fail(err, -EPIPE, "`ezaf` has gone");
	if (message.result < 0)
		*err = message.error;
	return message.result;
}

int parent_ask_with(enum stage_ask ask, json_t *value, struct error *err)
{
	autojson json_t *taken = value;
	autoclose int fd = try(memfd_value_write(taken, err));

	return parent_ask(ask, fd, err);
}

void parent_finish(int result, json_t *answer, struct error *err)
{
	int fd = result < 0 ? result : memfd_value_write(answer, err);
	struct stage_message message = { ASK_DONE, MIN(fd, 0) };

	if (fd < 0)
		snprintf(message.error.text, sizeof message.error.text, "%s", err->text);
	send_with_fds(STAGE_SOCKET_FD, &message, sizeof message, &fd, fd >= 0);
	_exit(0);
}
