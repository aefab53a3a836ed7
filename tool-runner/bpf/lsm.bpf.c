/*
 * The ebpf-lsm layer. No program reads its hook's arguments, so none depends on a kernel's types.
 */
#include "report.bpf.h"

#define DENY_HOOK(name, hook) \
	SEC("lsm_cgroup/" #name) \
	int deny_##name(void *unused) \
	{ \
		return deny(&(struct bpf_event){ hook, this_thread() }); \
	}

DENY_HOOK(sb_mount, HOOK_MOUNT)
DENY_HOOK(sb_umount, HOOK_MOUNT)
DENY_HOOK(move_mount, HOOK_MOUNT)
DENY_HOOK(bpf, HOOK_BPF)
DENY_HOOK(userns_create, HOOK_USERNS)
DENY_HOOK(kernel_module_request, HOOK_MODULE)
DENY_HOOK(key_alloc, HOOK_KEYRING)
DENY_HOOK(key_permission, HOOK_KEYRING)
