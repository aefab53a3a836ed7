#include <fcntl.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/flags.h"
#include "common/http/confine.h"
#include "common/process.h"
#include "model-adapter/adapter.h"

static const struct flag flags[] = {
	UPLINK_FLAGS(FLAG_ROW){ "vendor", FLAG_TEXT, "NAME", "the vendor, as in VENDOR/NAME" },
	{ "model", FLAG_TEXT, "VENDOR/NAME",
	  "as a service: the model for a client that names none" },
	{ "base-url", FLAG_TEXT, "URL", "the endpoint (default: the vendor's own)" },
	{ "ca-file", FLAG_TEXT, "FILE", "the CA certificates to trust (default: the system's)" },
	{ "key-file", FLAG_TEXT, "FILE", "the key (default: the systemd credential `key`)" },
	{ "key-fd", FLAG_COUNT, "N", "the key, from a descriptor" },
	{ "key-name", FLAG_TEXT, "NAME", "what to call that descriptor in messages" },
	{ "bearer", FLAG_SWITCH, NULL, "send the key as a bearer token" },
	{ "idle-timeout", FLAG_SECONDS, "SECONDS",
	  "the longest silence in a reply (default: 300)" },
	{ "max-tokens", FLAG_COUNT, "N", "the longest reply, where a request does not say" },
	{ "thinking", FLAG_TEXT, "EFFORT",
	  "ask the model to think: an effort, or a number of tokens" },
	{ 0 },
};

static int load_key(struct key *key, json_t *given, struct error *err)
{
	const char *credentials = getenv("CREDENTIALS_DIRECTORY");
	autofree char *credential = credentials ? xasprintf("%s/key", credentials) : NULL;
	autoclose int fd = (int)get_int(given, "key-fd", -1);
	const char *name = get_str(given, "key-name") ?: "--key-fd";

	if (fd < 0) {
		name = get_str(given, "key-file") ?: credential;
		if (!name)
			return 0;
		fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	}
	if (fd < 0)
		return fail(err, -errno, "cannot open the key file %s: %m. Check --key-file", name);
	if (key_read(key, fd, err) < 0)
		return fail_while(err, -EINVAL, "cannot take the key from %s", name);
	return 0;
}

static int set_endpoint(struct endpoint *endpoint, json_t *given, struct error *err)
{
	endpoint->vendor = vendor_find(get_str(given, "vendor") ?: "", err);
	if (!endpoint->vendor)
		return -EINVAL;
	endpoint->format = format_find(endpoint->vendor->format);
	try(authorities_read(&endpoint->authorities, get_str(given, "ca-file"), err));
	try(load_key(&endpoint->key, given, err));
	return endpoint_set_url(endpoint,
				get_str(given, "base-url") ?: endpoint->vendor->default_url,
				get_bool(given, "bearer"), err);
}

int main(int argc, char **argv)
{
	static struct adapter adapter;
	struct error err;

	process_init();
	json_t *given = flags_of_program(flags, argc, argv,
					 "Holds the vendor key and serves model.complete.");
	if (confine_memory(&err) < 0)
		die("%s", err.text);
	process_raise_fd_limit();
	set_endpoint(&adapter.endpoint, given, &adapter.unfit);
	adapter.idle_ms = get_int(given, "idle-timeout", 300000);
	adapter.max_tokens = get_int(given, "max-tokens", 0);
	adapter.thinking = get_str(given, "thinking");
	adapter.base = loop_new(false);
	adapter_serve(&adapter, given);
	if (http_confine(&err) < 0)
		die("%s", err.text);
	event_base_dispatch(adapter.base);
	_exit(0);
}
