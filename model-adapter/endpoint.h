/* The one place that this adapter sends its key to. It is fixed at start-up. */
#pragma once

#include "common/http/transfer.h"
#include "model-adapter/format.h"
#include "model-adapter/key.h"
#include "proto/vendor.h"

struct endpoint {
	const struct vendor *vendor;
	const struct format *format;
	struct key key;
	char *url, *host;
	char *origin; /* for messages: no path, no credentials */
	struct curl_slist *headers;
	struct buf authorities; /* in PEM, in place of the system's; or empty */
};

/* Whether a URL's host is this machine without asking a resolver. */
bool host_is_loopback(const char *host);
/* Needs `vendor`, `format` and `key` set. Refuses a URL to which the key would go in the clear. */
int endpoint_set_url(struct endpoint *endpoint, const char *base_url, bool bearer,
		     struct error *err);
/* A transfer for a POST of `body`, which must outlive it. */
CURL *endpoint_transfer(const struct endpoint *endpoint, const char *model, const char *body);
