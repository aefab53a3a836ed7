#include "common/process.h"

#include <fcntl.h>
#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>

#include "common/fail.h"

void process_init(void)
{
	/* A closed fd 2 would otherwise be reused for a channel or a ledger, and get logged to. */
	for (int fd = 0; fd <= 2; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			die("cannot open /dev/null: %m");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (sodium_init() < 0)
		die("cannot start libsodium");
	/*
	 * Or the memory for each frame of a stream goes back to the kernel, and is faulted in anew.
	 */
	mallopt(M_TRIM_THRESHOLD, MiB);
	mallopt(M_MMAP_THRESHOLD, MiB);
	json_set_alloc_funcs(xmalloc, free);
	json_object_seed(randombytes_random() | 1);
	event_set_mem_functions(xmalloc, xrealloc, free);
}

void process_raise_fd_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct event_base *loop_new(bool any_file)
{
	struct event_config *config = event_config_new();

	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
	if (any_file) {
		event_config_require_features(config, EV_FEATURE_FDS);
		/* Not with epoll, where it would cost a syscall at each turn. */
		event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
	}
	struct event_base *base = event_base_new_with_config(config);
	event_config_free(config);
	if (!base)
		die("cannot make an event loop: %m");
	return base;
}

void timer_start(struct event *timer, int64_t ms)
{
	event_add(timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
}

void event_clear(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = NULL;
}

void event_enable(struct event *event, bool enabled)
{
	if (event && enabled)
		event_add(event, NULL);
	else if (event)
		event_del(event);
}
