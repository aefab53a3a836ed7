#include "cli/term/raw_terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/base/signals.h"
#include "common/fail.h"
#include "common/io.h"

void raw_terminal_begin(struct raw_terminal *raw_terminal)
{
	autobuf struct buf out = { 0 };

	if (raw_terminal->raw || tcgetattr(STDIN_FILENO, &raw_terminal->cooked) < 0)
		return;
	raw_terminal->uncooked = raw_terminal->cooked;
	cfmakeraw(&raw_terminal->uncooked);
	raw_terminal->raw = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw_terminal->uncooked);
	modes_redo(&raw_terminal->modes, &out);
	write_out(STDOUT_FILENO, out.data, out.len);
}

void raw_terminal_end(struct raw_terminal *raw_terminal)
{
	autobuf struct buf out = { 0 };
	struct termios now;

	if (!raw_terminal->raw)
		return;
	modes_undo(&raw_terminal->modes, &out);
	if (isatty(STDOUT_FILENO))
		write_out(STDOUT_FILENO, out.data, out.len);
	/* If we were killed, the shell may have set it up for its prompt already. */
	if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == raw_terminal->uncooked.c_lflag)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw_terminal->cooked);
	raw_terminal->raw = false;
}

/* Nothing is ever written to `lifeline`. */
static void keep(struct raw_terminal *raw_terminal, int lifeline)
{
	static const int ignored[] = { SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGTTOU };
	char byte;

	FOR_EACH(number, ignored)
		signal(*number, SIG_IGN);
	prctl(PR_SET_NAME, "ezaf-terminal");
	if (arrange_fds((int[]){ STDIN_FILENO, STDOUT_FILENO, lifeline }, 3) == 0 &&
	    read(2, &byte, 1) == 0)
		raw_terminal_end(raw_terminal);
	_exit(0);
}

struct raw_terminal *raw_terminal_new(void)
{
	struct raw_terminal *raw_terminal = mmap(NULL, sizeof *raw_terminal, PROT_READ | PROT_WRITE,
						 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2];
	pid_t restorer = raw_terminal == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (restorer < 0)
		die("cannot look after the terminal: %m");
	if (restorer == 0)
		keep(raw_terminal, ends[0]);
	close(ends[0]);
	return raw_terminal;
}
