#include "cli/loan.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/signals.h"
#include "common/fail.h"
#include "common/io.h"

void loan_begin(struct loan *loan)
{
	autobuf struct buf out = { 0 };

	if (loan->raw || tcgetattr(STDIN_FILENO, &loan->cooked) < 0)
		return;
	loan->uncooked = loan->cooked;
	cfmakeraw(&loan->uncooked);
	loan->raw = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &loan->uncooked);
	modes_redo(&loan->modes, &out);
	write_out(STDOUT_FILENO, out.data, out.len);
}

void loan_end(struct loan *loan)
{
	autobuf struct buf out = { 0 };
	struct termios now;

	if (!loan->raw)
		return;
	modes_undo(&loan->modes, &out);
	if (isatty(STDOUT_FILENO))
		write_out(STDOUT_FILENO, out.data, out.len);
	/* If we were killed, the shell may have set it up for its prompt already. */
	if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == loan->uncooked.c_lflag)
		tcsetattr(STDIN_FILENO, TCSANOW, &loan->cooked);
	loan->raw = false;
}

/* Nothing is ever written to `lifeline`. */
static void keep(struct loan *loan, int lifeline)
{
	static const int ignored[] = { SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGTTOU };
	char byte;

	FOR_EACH(number, ignored)
		signal(*number, SIG_IGN);
	prctl(PR_SET_NAME, "ezaf-terminal");
	if (arrange_fds((int[]){ STDIN_FILENO, STDOUT_FILENO, lifeline }, 3) == 0 &&
	    read(2, &byte, 1) == 0)
		loan_end(loan);
	_exit(0);
}

struct loan *loan_new(void)
{
	struct loan *loan =
		mmap(NULL, sizeof *loan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2];
	pid_t keeper = loan == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (keeper < 0)
		die("cannot look after the terminal: %m");
	if (keeper == 0)
		keep(loan, ends[0]);
	close(ends[0]);
	return loan;
}
