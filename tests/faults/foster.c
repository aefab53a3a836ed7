/*
 * foster COMMAND...: runs a command, adopts its orphans, and ends only when all have. So a test
 * that has waited for it knows that nothing is left running. It exits as a shell would.
 */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile pid_t command;

static void pass_on(int signal)
{
	if (command > 0)
		kill(command, signal);
}

int main(int argc, char **argv)
{
	int code = 2, status;

	if (argc < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || (command = fork()) < 0)
		return 2;
	if (command == 0) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = pass_on }, NULL);
	close_range(0, ~0u, 0);
	for (pid_t pid; (pid = wait(&status)) > 0 || errno == EINTR;) {
		if (pid != command)
			continue;
		command = 0;
		code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return code;
}
