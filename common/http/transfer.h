/* What all transfers have in common, and the URLs that they go to. */
#pragma once

#include <curl/curl.h>

#include "common/buf.h"
#include "common/fail.h"

#define autourl __attribute__((cleanup(url_cleanup)))
void url_cleanup(CURLU **url);
/* Empty if it is absent. The caller frees it. */
char *url_part(CURLU *url, CURLUPart which, unsigned flags);

/* Reads the PEM file that --ca-file named. Does nothing with NULL. */
int authorities_read(struct buf *authorities, const char *path, struct error *err);
/* Follows no redirect. Trusts `authorities`, which must outlive it, or the system's if empty. */
CURL *transfer_new(const struct buf *authorities);
