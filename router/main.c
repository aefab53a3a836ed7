#include <fcntl.h>
#include <unistd.h>

#include "common/flags.h"
#include "common/process.h"
#include "proto/uplink.h"
#include "router/confine.h"
#include "router/peer.h"
#include "router/service/service.h"

static const struct flag flags[] = {
	{ "peer", FLAG_LIST, "GRANT", "an inherited socket and what its peer may do, as JSON" },
	{ "ledger-fd", FLAG_COUNT, "N", "the file for the first run's ledger" },
	{ "listen-fd", FLAG_LIST, "N", "a listening socket, which makes it a service" },
	{ "identity-fd", FLAG_COUNT, "N", "a pipe that gives its identity" },
	{ "drain", FLAG_SECONDS, "SECONDS", "how long a service that stops waits for its runs" },
	{ "ledger-dir", FLAG_TEXT, "DIR", "where other runs' ledgers are made" },
	{ 0 },
};

static int admit(struct router *router, const char *text, struct error *err)
{
	json_error_t problem;
	autojson json_t *grant = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
	int r = grant ? peer_admit(router, grant, err) : fail(err, -EINVAL, "%s", problem.text);

	return r < 0 ? fail_while(err, r, "bad --peer") : 0;
}

static int configure(struct router *router, json_t *given, struct error *err)
{
	const char *dir = get_str(given, "ledger-dir");

	router->first_ledger = (int)get_int(given, "ledger-fd", -1);
	router->ledger_dir = dir ? open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	if (dir && router->ledger_dir < 0)
		return fail(err, -errno, "cannot open %s: %m", dir);
	FOR_ITEMS(grant, json_object_get(given, "peer"))
		try(admit(router, json_string_value(grant), err));
	if (json_object_get(given, "listen-fd"))
		return service_start(router, json_object_get(given, "listen-fd"),
				     get_int(given, "drain", 0), err);
	if (!peer_find(router, ROLE_USER, NULL))
		return fail(err, -EINVAL, "a --peer with the user role is needed");
	return 0;
}

int main(int argc, char **argv)
{
	static struct router router;
	struct error err;

	process_init();
	json_t *given = flags_of_program(flags, argc, argv, "Decides, records and relays effects.");
	process_raise_fd_limit();
	router.base = loop_new(false);
	identity_obtain(&router.identity, (int)get_int(given, "identity-fd", -1));
	if (configure(&router, given, &err) < 0 ||
	    router_confine(router.ledger_dir, router.service, &err) < 0)
		die("%s", err.text);
	event_base_dispatch(router.base);
	_exit(0);
}
