/* The layers of a jail, by the names that flags, records and `doctor` use. */
#pragma once

#include "proto/schema.h"

enum layer {
	LAYER_NAMESPACES,
	LAYER_SECCOMP,
	LAYER_LANDLOCK,
	LAYER_EBPF_NET,
	LAYER_EBPF_LSM,
	LAYER_COUNT,
};

/* Ends with NULL. */
extern const char *const layer_names[LAYER_COUNT + 1];

/* Members of the `layers` and the `limits` that a runner reports for a jail. */
#define LAYER_REPORT(F) F(BOOL, active) F(STRING, reason) F(STRING, fix)
SCHEMA(layer_report, LAYER_REPORT);
#define LIMIT_REPORT(F) F(COUNT, limit) F(STRING, by)
SCHEMA(limit_report, LIMIT_REPORT);
