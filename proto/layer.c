#include "proto/layer.h"

const char *const layer_names[LAYER_COUNT + 1] = {
	[LAYER_NAMESPACES] = "namespaces", [LAYER_SECCOMP] = "seccomp",
	[LAYER_LANDLOCK] = "landlock",     [LAYER_EBPF_NET] = "ebpf-net",
	[LAYER_EBPF_LSM] = "ebpf-lsm",
};
