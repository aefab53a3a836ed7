/* The ebpf-net layer: nothing in the jail's cgroup addresses anything but loopback. */
#include "report.bpf.h"

enum {
	AF_INET = 2,
	AF_INET6 = 10,
	SOCK_STREAM = 1,
	SOCK_DGRAM = 2
};

/* The unspecified address means this host too, and servers print it as the one to call. */
static __always_inline int is_local4(__u32 address)
{
	return address == 0 || bpf_ntohl(address) >> 24 == 127;
}

static __always_inline int check4(struct bpf_sock_addr *to, enum bpf_hook hook)
{
	struct bpf_event event = { hook, 0, { to->user_ip4 }, AF_INET, (__be16)to->user_port };

	if (is_local4(event.address[0]))
		return ALLOW;
	event.thread = this_thread();
	return deny(&event);
}

static __always_inline int check6(struct bpf_sock_addr *to, enum bpf_hook hook)
{
	struct bpf_event event = { hook,
				   0,
				   { to->user_ip6[0], to->user_ip6[1], to->user_ip6[2],
				     to->user_ip6[3] },
				   AF_INET6,
				   (__be16)to->user_port };
	const __u32 *words = event.address;

	if (words[0] == 0 && words[1] == 0 &&
	    ((words[2] == 0 && bpf_ntohl(words[3]) <= 1) ||
	     (words[2] == bpf_htonl(0xffff) && is_local4(words[3]))))
		return ALLOW;
	event.thread = this_thread();
	return deny(&event);
}

SEC("cgroup/connect4")
int connect4(struct bpf_sock_addr *to)
{
	return check4(to, HOOK_CONNECT);
}

SEC("cgroup/connect6")
int connect6(struct bpf_sock_addr *to)
{
	return check6(to, HOOK_CONNECT);
}

SEC("cgroup/sendmsg4")
int send4(struct bpf_sock_addr *to)
{
	return check4(to, HOOK_SEND);
}

SEC("cgroup/sendmsg6")
int send6(struct bpf_sock_addr *to)
{
	return check6(to, HOOK_SEND);
}

/* The hooks above see TCP and UDP alone, so no other kind of IP socket may be made. */
SEC("cgroup/sock_create")
int create_socket(struct bpf_sock *socket)
{
	enum {
		TCP = 6,
		UDP = 17
	};

	if ((socket->type == SOCK_STREAM && socket->protocol == TCP) ||
	    (socket->type == SOCK_DGRAM && socket->protocol == UDP))
		return ALLOW;
	return deny(&(struct bpf_event){ HOOK_SOCKET, this_thread() });
}

SEC("cgroup/sysctl")
int write_sysctl(struct bpf_sysctl *access)
{
	return access->write ? deny(&(struct bpf_event){ HOOK_SYSCTL }) : ALLOW;
}
