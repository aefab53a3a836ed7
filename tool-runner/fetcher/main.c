#include <unistd.h>

#include "common/flags.h"
#include "common/http/confine.h"
#include "common/process.h"
#include "tool-runner/fetcher/route.h"

static const struct flag flags[] = {
	UPLINK_FLAGS(FLAG_ROW){ "ca-file", FLAG_TEXT, "FILE",
				"the CA certificates to trust (default: the system's)" },
	{ "proxy", FLAG_TEXT, "URL", "an upstream HTTP proxy, which then resolves the names" },
	{ "no-proxy", FLAG_TEXT, "DOMAIN,...", "reach these without that proxy" },
	{ 0 },
};

int main(int argc, char **argv)
{
	static struct fetcher fetcher;
	struct error err;

	process_init();
	json_t *given = flags_of_program(flags, argc, argv, "Serves net.fetch and net.connect.");
	process_raise_fd_limit();
	fetcher.proxy = get_str(given, "proxy");
	fetcher.direct = get_str(given, "no-proxy");
	if (route_check_proxy(fetcher.proxy, &fetcher.unfit) == 0)
		authorities_read(&fetcher.authorities, get_str(given, "ca-file"), &fetcher.unfit);
	fetcher.base = loop_new(false);
	fetcher_serve(&fetcher, given);
	if (http_confine(&err) < 0)
		die("%s", err.text);
	event_base_dispatch(fetcher.base);
	_exit(0);
}
