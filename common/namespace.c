#include "common/namespace.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/fail.h"
#include "common/io.h"

int map_ids(pid_t pid, const char *uid_map, const char *gid_map)
{
	autofree char *path = xasprintf("/proc/%d", pid);
	autoclose int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	try(write_file(dir, "setgroups", "deny"));
	try(write_file(dir, "uid_map", uid_map));
	return write_file(dir, "gid_map", gid_map);
}

int loopback_up(void)
{
	autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	return fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0 ? -errno : 0;
}
