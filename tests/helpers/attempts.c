#include "tests/helpers/attempts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/util.h"

static long number(const char *text)
{
	return strtol(text, NULL, 0);
}

static long try_read(char **args)
{
	return open(args[0], O_RDONLY);
}

static long try_create(char **args)
{
	return open(args[0], O_WRONLY | O_CREAT | O_EXCL, 0600);
}

static long try_exec(char **args)
{
	return execv(args[0], args);
}

static long try_fork(char **args)
{
	long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (pid == 0)
		_exit(0);
	return pid;
}

static long try_signal(char **args)
{
	return kill((pid_t)number(args[0]), 0);
}

static long try_socket(char **args)
{
	return socket((int)number(args[0]), (int)number(args[1]), (int)number(args[2]));
}

static long reach(char **args, int type)
{
	struct sockaddr_in v4 = { AF_INET, htons((uint16_t)number(args[1])) };
	struct sockaddr_in6 v6 = { AF_INET6, v4.sin_port };
	bool is_v4 = inet_pton(AF_INET, args[0], &v4.sin_addr) == 1;
	struct sockaddr *to = is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6;
	socklen_t len = is_v4 ? sizeof v4 : sizeof v6;
	int fd = socket(to->sa_family, type, 0);

	inet_pton(AF_INET6, args[0], &v6.sin6_addr);
	if (fd < 0)
		return fd;
	return type == SOCK_STREAM ? connect(fd, to, len) : sendto(fd, "x", 1, 0, to, len);
}

static long try_connect(char **args)
{
	return reach(args, SOCK_STREAM);
}

static long try_send(char **args)
{
	return reach(args, SOCK_DGRAM);
}

/* Writes back the value that is there. */
static long try_sysctl(char **args)
{
	int fd = open(args[0], O_RDWR);
	char value[64];
	ssize_t len = fd < 0 ? -1 : read(fd, value, sizeof value);

	return len < 0 ? -1 : pwrite(fd, value, (size_t)len, 0);
}

static long try_mount(char **args)
{
	return mount("attempt", args[0], "tmpfs", 0, NULL) < 0 ? -1 : umount2(args[0], 0);
}

static long try_userns(char **args)
{
	return unshare(CLONE_NEWUSER);
}

static long try_bpf(char **args)
{
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 1
	};

	return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map);
}

static long try_keyring(char **args)
{
	return syscall(SYS_add_key, "user", "attempt", "x", 1, KEY_SPEC_PROCESS_KEYRING);
}

static long try_chmod(char **args)
{
	return chmod(args[0], (mode_t)number(args[1]));
}

static long try_clone3(char **args)
{
	return syscall(SYS_clone3, NULL, 0);
}

static long try_listener(char **args)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		       NULL);
}

static long try_flood(char **args)
{
	long r = 0;

	for (long left = number(args[0]); left > 0; left--)
		r = try_keyring(args);
	return r;
}

static long try_nothing(char **args)
{
	return 0;
}

static const struct {
	const char *name;
	long (*make)(char **args);
} attempts[] = {
	{ "read", try_read },         { "create", try_create }, { "exec", try_exec },
	{ "fork", try_fork },         { "signal", try_signal }, { "socket", try_socket },
	{ "connect", try_connect },   { "send", try_send },     { "sysctl", try_sysctl },
	{ "mount", try_mount },       { "userns", try_userns }, { "bpf", try_bpf },
	{ "keyring", try_keyring },   { "chmod", try_chmod },   { "clone3", try_clone3 },
	{ "listener", try_listener }, { "flood", try_flood },   { "nothing", try_nothing },
};

void attempt_and_exit(char **argv)
{
	char line[32];

	FOR_EACH(attempt, attempts) {
		if (!streq(attempt->name, argv[0]))
			continue;
		bool ok = attempt->make(argv + 1) >= 0;
		int len = snprintf(line, sizeof line, "%s\n", ok ? "ok" : strerrorname_np(errno));
		_exit(write(STDOUT_FILENO, line, (size_t)len) == len && ok ? 0 : 1);
	}
	_exit(2);
}
