/* The one struct that crosses from the eBPF programs to the warden. */
#pragma once

#include <linux/types.h>

enum bpf_hook {
	HOOK_CONNECT,
	HOOK_SEND,
	HOOK_SOCKET,
	HOOK_SYSCTL,
	HOOK_MOUNT,
	HOOK_BPF,
	HOOK_USERNS,
	HOOK_MODULE,
	HOOK_KEYRING,
	HOOK_COUNT,
};

struct bpf_event {
	__u32 hook;
	__u32 thread; /* 0 where the hook cannot tell */
	__u32 address[4];
	__u16 family; /* 0 if there is no destination */
	__be16 port;
};
