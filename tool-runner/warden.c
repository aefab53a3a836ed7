#include "tool-runner/warden.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/io.h"
#include "tool-runner/denials.h"

extern const struct sock_fprog warden_filter;

/* No Landlock: it would bar reading the address that a process in the jail tries to reach. */
int warden_confine(struct error *err)
{
	try(confine_capabilities(err));
	try(confine_memory(err));
	return confine_syscalls(&warden_filter, 0, err);
}

static void send_report(int broker, const struct report *report)
{
	send_with_fds(broker, report, sizeof *report, NULL, 0);
}

static void on_denial(void *broker, const struct denial *denial)
{
	send_report(*(int *)broker, &(struct report){ REPORT_DENIAL, .denial = *denial });
}

static void keep_watch(struct built_jail *jail, int broker)
{
	enum {
		BROKER,
		INIT,
		SECCOMP,
		EBPF,
		WAITS
	};
	struct pollfd waits[WAITS] = {
		[BROKER] = { broker, POLLIN },
		[INIT] = { jail->pidfd, POLLIN },
		[SECCOMP] = { jail->listener, POLLIN },
		[EBPF] = { ebpf_fd(&jail->ebpf), POLLIN },
	};
	struct denials denials;
	char ask;

	denials_init(&denials, jail, on_denial, &broker);
	while (TEMP_FAILURE_RETRY(poll(waits, WAITS, denials_tick(&denials))) >= 0 &&
	       !waits[INIT].revents) {
		if (waits[SECCOMP].revents & POLLIN)
			denials_on_notification(&denials);
		if (waits[EBPF].revents)
			ebpf_drain(&jail->ebpf);
		if (!waits[BROKER].revents)
			continue;
		if (read(broker, &ask, 1) != 1)
			break;
		denials_flush(&denials);
		send_report(broker, &(struct report){ REPORT_FLUSHED });
	}
}

void warden_main(const struct runner_config *config, const struct jail_request *request,
		 const char *cgroups, int broker, int init)
{
	struct report report = { REPORT_FAILED };
	struct built_jail jail = { 0 };
	struct plan plan;

	prctl(PR_SET_NAME, "ezaf-warden");
	if (plan_make(&plan, config, request, &report.failure) == 0 &&
	    jail_build(&jail, &plan, cgroups, init, &report.failure) == 0 &&
	    warden_confine(&report.failure) == 0)
		report = (struct report){ REPORT_READY, .ready = jail.state };
	send_report(broker, &report);
	close(init);
	if (report.kind == REPORT_READY)
		keep_watch(&jail, broker);
	/* The kernel kills all else in a PID namespace with its first process. */
	if (jail.pid > 0 && syscall(SYS_pidfd_send_signal, jail.pidfd, SIGKILL, NULL, 0) == 0)
		waitpid(jail.pid, NULL, 0);
	_exit(0);
}
