#include "tool-runner/init/watchdog.h"

#include <unistd.h>

#include "common/process.h"
#include "tool-runner/init/command.h"
#include "tool-runner/init/mcp-server.h"
#include "tool-runner/init/processes.h"

#define TICK_MS 100

void watchdog_wake(struct init *init)
{
	if (!evtimer_pending(init->watchdog, NULL))
		timer_start(init->watchdog, TICK_MS);
}

static uint64_t threads_of(const struct process *process)
{
	return process->threads;
}

static uint64_t resident_of(const struct process *process)
{
	return process->resident;
}

/* The tree with the most, if all together have at least `limit`. Otherwise 0. */
static pid_t largest_beyond(const struct processes *all,
			    uint64_t (*measure)(const struct process *), uint64_t limit)
{
	autofree uint64_t *amounts = xcalloc(all->count, sizeof *amounts);
	uint64_t total = 0, most = 0;
	pid_t largest = 0;

	for (size_t i = 0; i < all->count; i++)
		total += amounts[i] = measure(&all->list[i]);
	for (size_t top = 0; total >= limit && top < all->count; top++) {
		uint64_t sum = 0;

		for (size_t i = 0; all->list[top].parent == 1 && i < all->count; i++)
			sum += all->list[i].tree == all->list[top].pid ? amounts[i] : 0;
		if (sum > most) {
			most = sum;
			largest = all->list[top].pid;
		}
	}
	return largest;
}

static void stop_at_limit(struct init *init, pid_t tree, const char *limit)
{
	if (!mcp_server_stop_at_limit(init, tree, limit))
		command_stop_at_limit(init, tree, limit);
}

void watchdog_on_tick(evutil_socket_t fd, short what, void *context)
{
	__attribute__((cleanup(processes_free))) struct processes all;
	struct init *init = context;
	uint64_t memory = (uint64_t)init->config.memory;
	uint64_t threads = (uint64_t)init->config.processes;

	processes_read(&all);
	/* A fork loop hovers just under the limit, where no other command could start. */
	pid_t tree = largest_beyond(&all, threads_of, threads - threads / 32 - 1);
	if (tree > 0)
		stop_at_limit(init, tree, "processes");
	/*
	 * The quick measure counts shared pages many times over, so the slow one has the last word.
	 */
	else if (init->memory_events < 0 && largest_beyond(&all, resident_of, memory) > 0 &&
		 (tree = largest_beyond(&all, process_share, memory)) > 0)
		stop_at_limit(init, tree, "memory");
	if (all.count > 1 || (all.count == 1 && all.list[0].pid != init->spare.pid))
		watchdog_wake(init);
}

bool watchdog_saw_oom_kill(struct init *init)
{
	char text[256] = "";

	if (init->memory_events < 0 || pread(init->memory_events, text, sizeof text - 1, 0) < 0)
		return false;

	const char *field = strstr(text, "\noom_kill ");
	uint64_t kills = field ? strtoull(field + strlen("\noom_kill "), NULL, 10) : 0;
	return kills > steal_as(init->oom_kills, kills);
}
