#include <fcntl.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/flags.h"
#include "common/http/confine.h"
#include "common/process.h"
#include "model-adapter/adapter.h"

/* clang-format off */
#define ADAPTER_FLAGS(F) \
	UPLINK_FLAGS(F) \
	F(TEXT, vendor, "vendor", "NAME", "the vendor, as in VENDOR/NAME") \
	F(TEXT, model, "model", "VENDOR/NAME", \
	  "as a service: the model for a client that names none") \
	F(TEXT, base_url, "base-url", "URL", "the endpoint (default: the vendor's own)") \
	F(PATH, ca_file, "ca-file", "FILE", "the CA certificates to trust (default: the system's)") \
	F(PATH, key_file, "key-file", "FILE", "the key (default: the systemd credential `key`)") \
	F(COUNT, key_fd, "key-fd", "N", "the key, from a descriptor") \
	F(TEXT, key_name, "key-name", "NAME", "what to call that descriptor in messages") \
	F(SWITCH, bearer, "bearer", NULL, "send the key as a bearer token") \
	F(SECONDS, idle_ms, "idle-timeout", "SECONDS", \
	  "the longest silence in a reply (default: 300)") \
	F(COUNT, max_tokens, "max-tokens", "N", "the longest reply, where a request does not say") \
	F(TEXT, thinking, "thinking", "EFFORT", \
	  "ask the model to think: an effort, or a number of tokens")
/* clang-format on */
FLAGS(adapter_flags, ADAPTER_FLAGS);

static int load_key(struct key *key, const struct adapter_flags *flags, struct error *err)
{
	const char *credentials = getenv("CREDENTIALS_DIRECTORY");
	autofree char *credential = credentials ? xasprintf("%s/key", credentials) : NULL;
	autoclose int fd = (int)count_or(flags->key_fd, -1);
	const char *name = flags->key_name ?: "--key-fd";

	if (fd < 0) {
		name = flags->key_file ?: credential;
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

static int set_endpoint(struct endpoint *endpoint, const struct adapter_flags *flags,
			struct error *err)
{
	endpoint->vendor = vendor_find(flags->vendor ?: "", err);
	if (!endpoint->vendor)
		return -EINVAL;
	endpoint->format = format_find(endpoint->vendor->format);
	try(authorities_read(&endpoint->authorities, flags->ca_file, err));
	try(load_key(&endpoint->key, flags, err));
	return endpoint_set_url(endpoint, flags->base_url ?: endpoint->vendor->default_url,
				flags->bearer, err);
}

int main(int argc, char **argv)
{
	static struct adapter adapter;
	struct error err;

	process_init();
	struct adapter_flags flags = adapter_flags_read(
		flags_of_program(FLAG_TABLE(ADAPTER_FLAGS), argc, argv,
				 "Holds the vendor key and serves model.complete."));
	if (confine_memory(&err) < 0)
		die("%s", err.text);
	process_raise_fd_limit();
	set_endpoint(&adapter.endpoint, &flags, &adapter.unfit);
	adapter.idle_ms = count_or(flags.idle_ms, 300000);
	adapter.max_tokens = count_or(flags.max_tokens, 0);
	adapter.thinking = flags.thinking;
	adapter.base = loop_new(false);
	adapter_serve(&adapter, flags.map, flags.model);
	if (http_confine(&err) < 0)
		die("%s", err.text);
	event_base_dispatch(adapter.base);
	_exit(0);
}
