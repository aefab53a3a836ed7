/* The user's terminal, lent to a command in a jail. It is given back whatever becomes of us. */
#pragma once

#include <termios.h>

#include "cli/term/modes.h"

struct raw_terminal {
	bool raw;
	struct termios cooked, uncooked;
	struct modes modes;
};

/* Starts a process that outlives even `kill -9` of this one, and shares the state with it. */
struct raw_terminal *raw_terminal_new(void);
/* Raw mode, and the modes that the command had set. */
void raw_terminal_begin(struct raw_terminal *raw_terminal);
void raw_terminal_end(struct raw_terminal *raw_terminal);
