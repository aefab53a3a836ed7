#include "router/confine.h"

#include "common/confine.h"

extern const struct sock_fprog router_filter, service_filter;

int router_confine(int ledger_dir, bool as_service, struct error *err)
{
	struct fence fence;

	try(confine_memory(err));
	try(confine_capabilities(err));
	try(fence_open(&fence, false, err));
	if (ledger_dir >= 0)
		try(fence_allow_fd(&fence, ledger_dir, as_service ? FENCE_ALL : FENCE_CREATE, err));
	try(fence_close(&fence, err));
	return confine_syscalls(as_service ? &service_filter : &router_filter, 0, err);
}
