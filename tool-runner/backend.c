#include "tool-runner/backend.h"

/* The first is the default. */
static const struct backend *const backends[] = {
	&namespaces_backend,
};

const struct backend *backend_find(const char *name)
{
	FOR_EACH(backend, backends)
		if (!name || streq((*backend)->name, name))
			return *backend;
	return NULL;
}
