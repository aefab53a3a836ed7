/* One line from the user's terminal, read by way of the loop, whatever stdin is. */
#pragma once

#include <event2/event.h>

#include "cli/term/screen.h"

struct terminal {
	struct screen screen;
	struct event *readable;
	/* `line` is trimmed, and NULL at the end of input. */
	void (*on_line)(void *context, const char *line);
	void *context;
};

/* False if there is none, or we are not in its foreground. What was typed ahead is dropped. */
bool terminal_open(struct terminal *terminal, struct event_base *base);
void terminal_prompt(struct terminal *terminal, const char *prompt);
void terminal_close(struct terminal *terminal);
