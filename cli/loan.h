/* The user's terminal, lent to a command in a jail. It is given back whatever becomes of us. */
#pragma once

#include <termios.h>

#include "cli/modes.h"

struct loan {
	bool raw;
	struct termios cooked, uncooked;
	struct modes modes;
};

/* Starts a process that outlives even `kill -9` of this one, and shares the loan with it. */
struct loan *loan_new(void);
/* Raw mode, and the modes that the command had set. */
void loan_begin(struct loan *loan);
void loan_end(struct loan *loan);
