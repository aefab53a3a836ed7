#include "cli/stage/parent.h"

#include <sys/stat.h>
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

const char *source_path(const struct stage_order *order)
{
	struct stat given, named;

	_Static_assert(STAGE_SOURCE_FD == 5, "the path below has it");
	if (!order->source || fstat(STAGE_SOURCE_FD, &given) < 0 || !S_ISREG(given.st_mode) ||
	    (stat(order->source, &named) == 0 && named.st_dev == given.st_dev &&
	     named.st_ino == given.st_ino))
		return order->source;
	return "/proc/self/fd/5";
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
