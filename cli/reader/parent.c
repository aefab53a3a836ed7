#include "cli/reader/parent.h"

#include "common/io.h"

void parent_send(const struct reader_request *request)
{
	if (write_all(READER_SOCKET_FD, request, sizeof *request) < 0)
		die("cannot ask for a file: %m");
}

int parent_receive(struct reader_reply *reply)
{
	int fd, r = receive_with_fds(READER_SOCKET_FD, reply, sizeof *reply, &fd, 1);

	if (r < 0)
		die("cannot receive a file: %s", strerror(-r));
	return fd;
}
