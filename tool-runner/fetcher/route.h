/* Holds a job's transfer to the host and port that were decided on, and to addresses allowed. */
#pragma once

#include "tool-runner/fetcher/fetcher.h"

/* Refuses an upstream proxy that needs a credential, or that is not reached by plain HTTP. */
int route_check_proxy(const char *url, struct error *err);
/* Whether `host` is, or lies under, one of the domains in a list with commas. */
bool host_in_domains(const char *host, const char *domains);

int route_transfer(struct job *job, const char *url, struct error *err);
/* The result for a transfer that failed. */
json_t *route_failure(struct job *job, CURLcode code);
