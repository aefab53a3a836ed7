/*
 * The two eBPF layers. Their programs are attached to the jail's own cgroup and to nothing else,
 * and stay for as long as it does, whatever becomes of this process.
 */
#pragma once

#include "tool-runner/bpf/event.h"
#include "tool-runner/privsep.h"

struct ebpf {
	struct net_bpf *net;
	struct lsm_bpf *lsm;
	struct ring_buffer *ring;
	void (*on_event)(void *context, const struct bpf_event *event);
	void *context;
	uint64_t dropped_seen[2];
	unsigned drained;
};

/* Whether this process has the capabilities. If not, says so in both layers. */
bool ebpf_permitted(struct layer_state layers[static LAYER_COUNT]);
/* Each leaves its layer active, or says why it is not. */
void ebpf_attach_net(struct ebpf *ebpf, int cgroup, struct layer_state *layer);
void ebpf_attach_lsm(struct ebpf *ebpf, int cgroup, struct layer_state *layer);

/* A descriptor that is readable when there are events, or -1. */
int ebpf_fd(const struct ebpf *ebpf);
/* Calls `on_event` for the events so far. */
void ebpf_drain(struct ebpf *ebpf);
/* How many denials by `layer` found the ring full since the last call. */
uint64_t ebpf_take_dropped(struct ebpf *ebpf, enum layer layer);
enum layer ebpf_event_layer(const struct bpf_event *event);
const char *ebpf_event_name(const struct bpf_event *event);
