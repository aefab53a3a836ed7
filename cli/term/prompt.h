/* The line editor. The run's events are still served while it waits for a key. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct prompt;

/* `is_over` says when to stop waiting. */
struct prompt *prompt_new(struct event_base *base, bool (*is_over)(void *context), void *context);
void prompt_free(struct prompt *prompt);
/* The user's next message, which the caller frees. NULL at Ctrl-D, or if the run is ending. */
char *prompt_read(struct prompt *prompt);
/* Deals with a signal while a line is being read. Returns whether it did. */
bool prompt_signal(struct prompt *prompt, int signal);
