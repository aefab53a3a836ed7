#include "router/confine.h"

#include "common/confine.h"

extern const struct sock_fprog router_filter, service_filter;

int router_confine(int ledger_dir, bool as_service, struct error *err)
{
	struct landlock landlock;

	try(confine_memory(err));
	try(confine_capabilities(err));
	try(landlock_open(&landlock, false, err));
	if (ledger_dir >= 0)
		try(landlock_allow_fd(&landlock, ledger_dir,
				      as_service ? LANDLOCK_ALL : LANDLOCK_CREATE, err));
	try(landlock_enforce(&landlock, err));
	return confine_syscalls(as_service ? &service_filter : &router_filter, 0, err);
}
