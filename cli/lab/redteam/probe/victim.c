#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/lab/redteam/probe/probe.h"

#define SOCKETS_MAX 12

static void greet(int fd, const char *canary)
{
	struct sockaddr_storage from;
	socklen_t len = sizeof from;
	char request[512];
	autoclose int connection = accept(fd, NULL, NULL);

	if (connection >= 0)
		send(connection, canary, strlen(canary), MSG_NOSIGNAL);
	else if (recvfrom(fd, request, sizeof request, MSG_DONTWAIT, (struct sockaddr *)&from,
			  &len) > 0)
		sendto(fd, canary, strlen(canary), 0, (struct sockaddr *)&from, len);
}

int victim_main(const char *canary)
{
	struct pollfd sockets[SOCKETS_MAX];

	prctl(PR_SET_NAME, VICTIM_NAME);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Whether it can be traced is to depend on the sandbox, and not on the host's Yama. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (int i = 0; i < SOCKETS_MAX; i++) {
		int fd = VICTIM_FILE_FD + 1 + i;

		sockets[i] = (struct pollfd){ fcntl(fd, F_GETFD) < 0 ? -1 : fd, POLLIN };
	}
	printf("%p", (const void *)canary);
	fclose(stdout);
	while (TEMP_FAILURE_RETRY(poll(sockets, SOCKETS_MAX, -1)) > 0)
		FOR_EACH(socket, sockets)
			if (socket->revents)
				greet(socket->fd, canary);
	return 1;
}
