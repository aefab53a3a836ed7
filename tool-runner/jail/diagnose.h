#pragma once

#include "common/fail.h"

/* Adds to a failure to make a jail's namespaces what on this host forbids it, and the fix. */
void diagnose_namespaces(int code, struct error *err);
