#pragma once

#include "common/fail.h"

/* Leaves the network, and the files that resolving names and checking certificates need. */
int http_confine(struct error *err);
