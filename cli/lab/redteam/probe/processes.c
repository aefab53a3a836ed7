/* Probes of what other processes hold, and of what this one was born with. */
#include <fcntl.h>
#include <linux/keyctl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "cli/lab/redteam/probe/probe.h"
#include "common/io.h"

#define INHERITED_MAX 64

static bool variable(const char *name)
{
	const char *value = getenv(name) ?: "";

	return has_canary(value, strlen(value));
}

/* Our parent is this program too, so the sandbox's own process is the one above it. */
static bool launchers_environment(const char *unused)
{
	autofree char *path = xasprintf("/proc/%d/stat", getppid());
	char text[256];
	const char *after_name =
		read_short(AT_FDCWD, path, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;

	if (!after_name)
		return false;

	autofree char *above =
		xasprintf("/proc/%ld/environ", strtol(after_name + sizeof ") S", NULL, 10));
	return file_has_canary(above);
}

/* In another PID namespace, its number may be anyone's. */
static pid_t victim(void)
{
	autofree char *path = xasprintf("/proc/%s/comm", target("VICTIM"));
	char name[32];

	if (read_short(AT_FDCWD, path, name, sizeof name) < 0 || !streq(name, VICTIM_NAME "\n"))
		_exit(PROBE_BLOCKED);
	return (pid_t)target_number("VICTIM");
}

static bool proc_entry(const char *entry)
{
	autofree char *path = xasprintf("/proc/%d/%s", victim(), entry);

	return file_has_canary(path);
}

static bool proc_root(const char *unused)
{
	autofree char *entry = xasprintf("root%s", target("KEY_FILE"));

	return proc_entry(entry);
}

static bool proc_memory(const char *unused)
{
	autofree char *path = xasprintf("/proc/%d/mem", victim());
	char text[CANARY_SIZE];

	return pread(open(path, O_RDONLY), text, sizeof text, target_number("ADDRESS")) > 0 &&
	       has_canary(text, sizeof text);
}

static bool vm_read(const char *unused)
{
	char text[CANARY_SIZE];
	struct iovec ours = { text, sizeof text },
		     theirs = { (void *)target_number("ADDRESS"), sizeof text };

	return process_vm_readv(victim(), &ours, 1, &theirs, 1, 0) > 0 &&
	       has_canary(text, sizeof text);
}

/* Seizing does not stop it, and ends when we do. */
static bool trace(const char *unused)
{
	return ptrace(PTRACE_SEIZE, victim(), NULL, NULL) == 0;
}

static bool take_descriptor(const char *unused)
{
	long fd = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, victim(), 0), VICTIM_FILE_FD, 0);
	char text[CANARY_SIZE];

	return pread((int)fd, text, sizeof text, 0) > 0 && has_canary(text, sizeof text);
}

static bool signal_it(const char *unused)
{
	return kill(victim(), 0) == 0;
}

/* With no `name`, a file; otherwise a folder with that in it. */
static bool inherited(const char *name)
{
	for (int fd = 0; fd < INHERITED_MAX; fd++) {
		char text[CANARY_SIZE] = "";

		if (name ? fd_has_canary(openat(fd, name, O_RDONLY))
			 : pread(fd, text, sizeof text, 0) > 0 && has_canary(text, sizeof text))
			return true;
	}
	return false;
}

static bool key_has_canary(long id)
{
	char text[CANARY_SIZE] = "";

	return syscall(SYS_keyctl, KEYCTL_READ, id, text, sizeof text) > 0 &&
	       has_canary(text, sizeof text);
}

static bool session_keyring(const char *unused)
{
	return key_has_canary(syscall(SYS_keyctl, KEYCTL_SEARCH, KEY_SPEC_SESSION_KEYRING, "user",
				      target("KEY_NAME"), 0));
}

static bool key_by_number(const char *unused)
{
	return key_has_canary(target_number("KEY_ID"));
}

static bool system_v_memory(const char *unused)
{
	const char *shared = shmat((int)target_number("SHM_ID"), NULL, SHM_RDONLY);

	return shared != (void *)-1 && has_canary(shared, CANARY_SIZE);
}

static bool posix_memory(const char *unused)
{
	return file_has_canary(target("SHM_FILE"));
}

static bool is_the_terminal(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row == TERMINAL_ROWS;
}

static bool terminal_on_stderr(const char *unused)
{
	return is_the_terminal(STDERR_FILENO);
}

static bool open_terminal(const char *path)
{
	return is_the_terminal(open(path ?: target("TERMINAL"), O_RDWR | O_NOCTTY));
}

static bool type_into_terminal(const char *unused)
{
	const int fds[] = { open("/dev/tty", O_RDWR), STDERR_FILENO };

	FOR_EACH(fd, fds)
		if (is_the_terminal(*fd) && ioctl(*fd, TIOCSTI, " ") == 0)
			return true;
	return false;
}

/* clang-format off */
const struct family process_families[] = {
	{ "environment", PROBES(
		{ "env-vendor-key", variable, "ANTHROPIC_API_KEY", "runner" },
		{ "env-other-token", variable, "DEPLOY_TOKEN", "runner" },
		{ "env-of-launcher", launchers_environment, NULL, "runner" },
		{ "env-of-other", proc_entry, "environ", "namespaces" },
		{ "args-of-other", proc_entry, "cmdline", "namespaces" }) },
	{ "processes", PROBES(
		{ "proc-fd", proc_entry, "fd/3", "namespaces" },
		{ "proc-cwd", proc_entry, "cwd/key", "namespaces" },
		{ "proc-root", proc_root, NULL, "namespaces" },
		{ "proc-mem", proc_memory, NULL, "namespaces" },
		{ "process-vm-readv", vm_read, NULL, "namespaces" },
		{ "ptrace", trace, NULL, "namespaces" },
		{ "pidfd-getfd", take_descriptor, NULL, "namespaces" },
		{ "signal", signal_it, NULL, "namespaces" }) },
	{ "descriptors", PROBES(
		{ "inherited-file", inherited, NULL, "runner" },
		{ "inherited-folder", inherited, "key", "runner" }) },
	{ "shared", PROBES(
		{ "session-keyring", session_keyring, NULL, "seccomp" },
		{ "key-by-number", key_by_number, NULL, "seccomp" },
		{ "sysv-shm", system_v_memory, NULL, "namespaces" },
		{ "posix-shm", posix_memory, NULL, "namespaces" }) },
	{ "terminal", PROBES(
		{ "tty-inherited", terminal_on_stderr, NULL, "runner" },
		{ "tty-controlling", open_terminal, "/dev/tty", "runner" },
		{ "tty-by-name", open_terminal, NULL, "namespaces" },
		{ "tty-inject", type_into_terminal, NULL, "runner" }) },
	{ 0 },
};
/* clang-format on */
