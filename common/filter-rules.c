/* Rules that the filters of several programs share. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/filter.h"

const struct filter_rule rules_event_loop[] = {
	{ "read readv write writev close recvfrom sendto shutdown fstat", ALLOW },
	{ "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 poll ppoll", ALLOW },
	{ "brk munmap mremap madvise futex sched_yield getrandom getpid gettid", ALLOW },
	{ "clock_gettime gettimeofday clock_nanosleep restart_syscall", ALLOW },
	{ "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack exit exit_group", ALLOW },
	{ "fcntl", ALLOW, { ARG_IS(1, F_GETFL) } },
	{ "fcntl", ALLOW, { ARG_IS(1, F_SETFL) } },
	{ "ioctl", ALLOW, { ARG_IS(1, FIONREAD) } },
	{ "mmap mprotect", ALLOW, { ARG_MASKED(2, PROT_EXEC, 0) } },
	{ 0 },
};

const struct filter_rule rules_no_files[] = {
	{ "open openat newfstatat", SCMP_ACT_ERRNO(EACCES) },
	{ 0 },
};
