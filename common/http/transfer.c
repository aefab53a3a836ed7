#include "common/http/transfer.h"

#include <fcntl.h>

#include "common/io.h"
#include "version.h"

#define CONNECT_TIMEOUT_MS 15000L

void url_cleanup(CURLU **url)
{
	curl_url_cleanup(*url);
}

char *url_part(CURLU *url, CURLUPart which, unsigned flags)
{
	char *part = NULL;

	curl_url_get(url, which, &part, flags);
	char *copy = xstrdup(part ?: "");
	curl_free(part);
	return copy;
}

int authorities_read(struct buf *authorities, const char *path, struct error *err)
{
	if (path && read_input(path, 4 * MiB, authorities, err) < 0)
		return fail_while(err, -EINVAL, "bad --ca-file");
	if (path && !strstr(buf_str(authorities), "-----BEGIN "))
		return fail(err, -EINVAL, "%s has no certificate in PEM form. Check --ca-file",
			    path);
	return 0;
}

CURL *transfer_new(const struct buf *authorities)
{
	struct curl_blob blob = { authorities->data, authorities->len };
	CURL *transfer = curl_easy_init();

	if (!transfer ||
	    (blob.len > 0 && (curl_easy_setopt(transfer, CURLOPT_CAINFO_BLOB, &blob) != CURLE_OK ||
			      curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL) != CURLE_OK)))
		die("libcurl refuses to set up a request");
	curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 0L);
	curl_easy_setopt(transfer, CURLOPT_HEADEROPT, CURLHEADER_SEPARATE);
	curl_easy_setopt(transfer, CURLOPT_USERAGENT, "ezaf/" EZAF_VERSION);
	curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	curl_easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
	/* Or to stop one would block the loop until its resolver thread had an answer. */
	curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
	return transfer;
}
