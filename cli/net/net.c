#include "cli/net/net.h"

int net_check_options(json_t *options, struct error *err)
{
	if (json_object_get(options, "setup") || json_object_get(options, "allow-host") ||
	    json_object_get(options, "publish"))
		return fail(err, -ENOSYS, "this build has no --setup, --allow-host or --publish");
	return 0;
}

int net_prepare(struct session *session, struct error *err)
{
	return 0;
}

int net_setup(struct session *session, struct error *err)
{
	return 0;
}
