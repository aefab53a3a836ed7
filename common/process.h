/* What every program does first, and its event loop. */
#pragma once

#include <event2/event.h>

#include "common/util.h"

/* Makes sure of fds 0 to 2, ignores SIGPIPE, and sets up the libraries. */
void process_init(void);
/* Lets a process that serves many runs open as many descriptors as its hard limit allows. */
void process_raise_fd_limit(void);

/* With `any_file`, the loop can also wait on regular files and /dev/null. */
struct event_base *loop_new(bool any_file);
void timer_start(struct event *timer, int64_t ms);
/* Frees an event, if there is one, and leaves NULL behind. */
void event_clear(struct event **event);
/* Adds or removes an event without a timeout. Does nothing with NULL. */
void event_enable(struct event *event, bool enabled);
