/* How each program denies. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "event.h"

enum {
	DENY,
	ALLOW
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024); /* a whole page on every architecture */
} events SEC(".maps");

/* Denials that found the ring full. */
__u64 dropped;

/*
 * The verdict never depends on whether the report got through. The event is written in the ring
 * and not on the stack, where Linux 6.1 refuses narrow stores from a loader without CAP_PERFMON.
 */
static __always_inline int deny(const struct bpf_event *event)
{
	struct bpf_event *slot = bpf_ringbuf_reserve(&events, sizeof *slot, 0);

	if (slot) {
		*slot = *event;
		bpf_ringbuf_submit(slot, 0);
	} else {
		__sync_fetch_and_add(&dropped, 1);
	}
	return DENY;
}

static __always_inline __u32 this_thread(void)
{
	return (__u32)bpf_get_current_pid_tgid();
}

/* The kernel loads LSM programs only under a licence that it knows. */
char licence[] SEC("license") = "Dual MIT/GPL";
