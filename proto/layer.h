/* The layers of a jail, by the names that flags, records and `doctor` use. */
#pragma once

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
