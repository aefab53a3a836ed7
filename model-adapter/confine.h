#pragma once

#include "common/fail.h"

/* Leaves the adapter the network, and the files that name resolution and TLS read. */
int adapter_confine(struct error *err);
